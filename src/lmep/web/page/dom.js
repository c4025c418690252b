// Building the page. Text only ever enters it as text nodes, so names and labels cannot become markup.

export const $ = (id) => document.getElementById(id);

/** An element such as "button.chip", with properties (attributes, if named with a dash) and children. */
export function el(kind, properties = {}, ...children) {
  const [tag, ...classes] = kind.split(".");
  const node = document.createElement(tag);
  node.classList.add(...classes);
  for (const [name, value] of Object.entries(properties)) {
    if (name.includes("-")) node.setAttribute(name, value);
    else node[name] = value;
  }
  node.append(...children.filter(Boolean));
  return node;
}

/** Put a status area in the state "loading", "empty" or "error", or clear it. */
export function setStatus(node, kind = "", title = "", detail = "") {
  node.dataset.kind = kind;
  node.replaceChildren(...(kind ? [el("strong", {}, title), el("p", {}, detail)] : []));
}

/** Show a failure in a status area, unless the work was merely overtaken by newer work. */
export function setFailure(node, title, error) {
  if (error.name !== "AbortError") setStatus(node, "error", title, error.message);
}

/** Press the one button of a group whose value is `value`. */
export function press(group, value) {
  for (const button of group.children) button.ariaPressed = button.value === value;
}

let toastTimer;

/** Say something over the page for a while; with no text, take it away. */
export function toast(text = "", kind = "error") {
  clearTimeout(toastTimer);
  Object.assign($("toast"), { textContent: text, hidden: !text, className: kind, onclick: () => toast() });
  if (kind === "error") toastTimer = setTimeout(toast, 12000);
}
