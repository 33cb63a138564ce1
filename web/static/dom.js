// Building elements. Strings only ever become text nodes, so a name can never be markup.

/** `h("p.note", { title }, ...children)`. `on…` adds a listener, and `style` is an object. */
export function h(selector, ...rest) {
  const [tag, ...classes] = selector.split(".");
  const element = document.createElement(tag);
  element.classList.add(...classes);
  const attributes = rest[0]?.constructor === Object ? rest.shift() : {};
  for (const [name, value] of Object.entries(attributes)) {
    if (value == null || value === false) continue;
    if (name.startsWith("on")) element.addEventListener(name.slice(2), value);
    else if (name === "style") Object.assign(element.style, value);
    else element.setAttribute(name, value === true ? "" : value);
  }
  element.append(...present(rest));
  return element;
}

export const byId = (id) => document.getElementById(id);

/** Replace the children. Elements with the same `data-key` keep the focus and stay open. */
export function fill(container, ...children) {
  const focused = container.contains(document.activeElement) && document.activeElement.dataset.key;
  const open = [...container.querySelectorAll("details[open]")].map((e) => e.dataset.key);
  container.replaceChildren(...present(children));
  for (const element of container.querySelectorAll("[data-key]")) {
    if (open.includes(element.dataset.key)) element.open = true;
    if (element.dataset.key === focused) element.focus({ preventScroll: true });
  }
}

function present(children) {
  return children.flat(Infinity).filter((child) => child != null && child !== false);
}
