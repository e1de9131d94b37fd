// Runs before the page is painted.

// A chosen theme never flashes.
if (localStorage.theme) document.documentElement.dataset.theme = localStorage.theme;

// The second click of a double click may land on the next page or in a dialog, on whatever is now under the pointer.
addEventListener("click", (event) => {
  if (event.detail > 1 && event.target.closest("form button, a")) event.preventDefault();
});
