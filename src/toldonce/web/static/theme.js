// Runs before the page is painted, so that a chosen theme never flashes.
if (localStorage.theme) document.documentElement.dataset.theme = localStorage.theme;
