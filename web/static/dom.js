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

/** Replace the children. Elements with the same `data-key` keep their focus, state and scrolling. */
export function fill(container, ...children) {
  const focused = container.contains(document.activeElement) && document.activeElement;
  const top = focused && scrollY > 0 && !focused.closest("dialog") && focused.getBoundingClientRect().top;
  const kept = new Map();
  for (const element of container.querySelectorAll("details[open], .scroll, .calendar-scroll")) {
    kept.set(element.dataset.key, element.open ? { open: true } : { scrollLeft: element.scrollLeft });
  }
  container.replaceChildren(...present(children));
  for (const element of container.querySelectorAll("[data-key]")) {
    Object.assign(element, kept.get(element.dataset.key));
    if (!focused || element.dataset.key !== focused.dataset.key) continue;
    element.focus({ preventScroll: true });
    // What was just chosen stays under the finger, although the panels above it change.
    if (top > 0 && top < innerHeight) scrollBy(0, element.getBoundingClientRect().top - top);
  }
}

function present(children) {
  return children.flat(Infinity).filter((child) => child != null && child !== false);
}
