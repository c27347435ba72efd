// Building SVG. Text only ever goes in as text, never as markup.

export function add(parent, tag, attributes = {}, text = "") {
  const element = document.createElementNS("http://www.w3.org/2000/svg", tag);
  for (const [name, value] of Object.entries(attributes)) element.setAttribute(name, value);
  element.textContent = text;
  parent.append(element);
  return element;
}

export const pointList = (points) => points.map((point) => point.join(",")).join(" ");

// Whether a key presses a button. If so, it does nothing else, such as scroll the page.
export function isPressKey(event) {
  if (event.key !== "Enter" && event.key !== " ") return false;
  event.preventDefault();
  return !event.repeat;
}

// Make an SVG element act as a button, for the mouse and the keyboard.
export function onPress(element, action, isAwaited = () => false) {
  element.setAttribute("role", "button");
  // The second click of a double click, like a held key, would act for the next player, unless it is awaited.
  element.addEventListener("click", (event) => (event.detail > 1 && !isAwaited()) || action());
  element.addEventListener("keydown", (event) => isPressKey(event) && action());
}
