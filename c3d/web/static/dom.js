// Small helpers for the page's HTML. Text only ever goes in as text, never as markup.

export const $ = (id) => document.getElementById(id);

export function make(tag, textContent = "", ...children) {
  const element = Object.assign(document.createElement(tag), { textContent });
  element.append(...children);
  return element;
}

export function makeButton(text, action) {
  const button = make("button", text);
  // The second click of a double click would pass for the other side too, or delete the next line.
  button.addEventListener("click", ({ detail }) => detail > 1 || button.getAttribute("aria-disabled") === "true" || action());
  return button;
}

// A button that is really disabled would drop the keyboard's focus.
export const setEnabled = (button, isEnabled) => button.setAttribute("aria-disabled", !isEnabled);

// Rebuilding a list would close it or lose its focus, so that is done only when it has changed.
export function fill(parent, items, makeChild) {
  if (parent.dataset.listed === JSON.stringify(items)) return;
  parent.dataset.listed = JSON.stringify(items);
  parent.replaceChildren(...items.map(makeChild));
}

export function fillSelect(select, choices, chosen) {
  fill(select, choices, ({ id, label }) => new Option(label, id));
  if (select.value !== chosen) select.value = chosen;
}
