// Text reaches the page only as textContent, so nothing from a config or a request can become markup.

/** @typedef {Record<string, HTMLElement>} Fields An element as `root`, and its parts by their data-field. */
/** @typedef {"" | "good" | "warn" | "bad"} Tone */

/** @param {string} id */
export function byId(id) {
  const found = document.getElementById(id);
  if (!found) throw new Error(`The page has no #${id}`);
  return found;
}

/** @param {HTMLElement} root */
export function fieldsOf(root) {
  /** @type {Fields} */
  const fields = {root};
  for (const part of /** @type {NodeListOf<HTMLElement>} */ (root.querySelectorAll("[data-field]"))) {
    fields[String(part.dataset.field)] = part;
  }
  return fields;
}

/** @param {string} id */
export function fromTemplate(id) {
  const {content} = /** @type {HTMLTemplateElement} */ (byId(id));
  return fieldsOf(/** @type {HTMLElement} */ (document.importNode(content.children[0], true)));
}

/**
 * @param {HTMLElement} target
 * @param {string} text
 * @param {Tone} [tone]
 */
export function show(target, text, tone) {
  // Writing the same text again would drop a selection and make screen readers repeat it.
  if (target.textContent !== text) target.textContent = text;
  if (tone !== undefined) target.dataset.tone = tone;
}

/**
 * @param {string} tag
 * @param {string} text
 * @param {Tone} [tone]
 */
export function element(tag, text, tone) {
  const made = document.createElement(tag);
  show(made, text, tone);
  return made;
}

/**
 * Leaves equal children alone, for the same reason as `show`.
 * @param {HTMLElement} parent
 * @param {HTMLElement[]} children
 */
export function showChildren(parent, children) {
  const same = children.length === parent.children.length &&
    children.every((child, index) => child.isEqualNode(parent.children[index]));
  if (!same) parent.replaceChildren(...children);
}

/**
 * Keeps one element for each key and updates it in place, so that focus survives a refresh.
 * @template Item
 * @param {HTMLElement} parent
 * @param {(key: string) => {root: HTMLElement, update: (item: Item) => void}} create
 * @returns {(items: Map<string, Item>) => void}
 */
export function keyedChildren(parent, create) {
  /** @type {Map<string, ReturnType<create>>} */
  const children = new Map();
  return (items) => {
    for (const [key, child] of children) {
      if (items.has(key)) continue;
      child.root.remove();
      children.delete(key);
    }
    [...items].forEach(([key, item], index) => {
      const child = children.get(key) || create(key);
      children.set(key, child);
      child.root.dataset.key = key;
      child.update(item);
      if (parent.children[index] !== child.root) parent.insertBefore(child.root, parent.children[index] || null);
    });
  };
}
