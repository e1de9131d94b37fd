// The checks in an entry's form: adding and removing a row, and showing the fields that its verb takes.

const list = document.getElementById("check-rows");
let count = list.children.length;

function fitToVerb(row) {
  const { value, dataset } = row.querySelector("select").selectedOptions[0];
  for (const field of row.querySelectorAll("[data-verbs]")) {
    field.hidden = !field.dataset.verbs.split(" ").includes(value);
    field.control.disabled = field.hidden; // what cannot be seen is not sent
  }
  for (const word of row.querySelectorAll("[data-word]")) word.textContent = dataset[word.dataset.word];
  row.querySelector("textarea").placeholder = dataset.sample;
}

const adder = document.getElementById("add-check");
adder.addEventListener("click", () => {
  const row = document.getElementById("new-check").content.firstElementChild.cloneNode(true);
  for (const field of row.querySelectorAll("[name]")) field.name = field.name.replace("_new_", `_${count}_`);
  count += 1;
  list.append(row);
  row.querySelector("select").focus();
});
list.addEventListener("change", ({ target }) => target.matches("select") && fitToVerb(target.closest(".check")));
list.addEventListener("click", ({ target }) => {
  if (!target.matches("[data-removes]")) return;
  target.closest(".check").remove();
  adder.focus();
});
// After Back, the browser puts back the verb that was chosen.
addEventListener("pageshow", () => list.querySelectorAll(".check:has(select)").forEach(fitToVerb));
