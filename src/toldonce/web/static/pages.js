// The little that server-rendered pages need: the theme, dialogs, and dragging tasks.

const all = (selector) => document.querySelectorAll(selector);
const systemIsDark = matchMedia("(prefers-color-scheme: dark)");
const themeChanged = () => document.dispatchEvent(new Event("themechange"));

localStorage.basePath = document.querySelector(".brand").pathname; // for sign_in.js

systemIsDark.addEventListener("change", themeChanged);
document.getElementById("theme").addEventListener("click", () => {
  const { dataset } = document.documentElement;
  const system = systemIsDark.matches ? "dark" : "light";
  dataset.theme = (dataset.theme ?? system) === "dark" ? "light" : "dark";
  if (dataset.theme === system) {
    delete dataset.theme;
    delete localStorage.theme;
  } else localStorage.theme = dataset.theme;
  themeChanged();
});

for (const select of all("[data-submit-on-change] select")) {
  select.addEventListener("change", () => select.form.requestSubmit());
}
for (const button of all("[data-opens]")) {
  button.addEventListener("click", () => document.getElementById(button.dataset.opens).showModal());
}
for (const dialog of all("dialog[data-is-open]")) dialog.showModal();
for (const button of all("[data-back]")) button.addEventListener("click", () => history.back());

let dragged = null;
for (const task of all(".task")) {
  task.addEventListener("dragstart", (event) => {
    dragged = task;
    event.dataTransfer.setData("text/plain", task.querySelector(".name").textContent);
  });
  task.addEventListener("dragend", () => (dragged = null));
}
for (const lane of all("[data-lane]")) {
  const move = () => dragged?.querySelector(`button[value="${lane.dataset.lane}"]`);
  lane.addEventListener("dragover", (event) => {
    if (!move()) return;
    event.preventDefault();
    lane.classList.add("over");
  });
  lane.addEventListener("dragleave", () => lane.classList.remove("over"));
  lane.addEventListener("drop", (event) => {
    event.preventDefault();
    move()?.click();
  });
}
