// Values reach the page only through `setText`, so crawled text is never markup.

export const byId = (id) => document.getElementById(id);

// An unchanged node is left alone, which keeps what the user has selected.
export function setText(node, text) {
  if (node.textContent !== text) node.textContent = text;
}

// Fills the descendants of `root` that name a field. A value is text, or properties to set.
export function fill(root, values) {
  for (const [field, value] of Object.entries(values)) {
    const node = root.querySelector(`[data-field="${field}"]`);
    const { text, ...properties } = typeof value === "string" ? { text: value } : value;
    if (text !== undefined) setText(node, text);
    Object.assign(node, properties);
  }
}

// Gives `list` a copy of `template` for each row. Nodes stay with their keys, so that a refresh
// takes away neither the focus nor a click that has begun. Under the pointer they keep their order.
export function fillRows(list, template, rows) {
  const keys = new Set(rows.map((row) => row.key));
  const nodes = new Map([...list.children].map((node) => [node.key, node]));
  for (const [key, node] of nodes) if (!keys.has(key)) node.remove();
  const still = list.matches(":hover");
  rows.forEach(({ key, ...values }, index) => {
    const node = nodes.get(key) ?? template.content.firstElementChild.cloneNode(true);
    node.key = key;
    fill(node, values);
    if (still && !node.isConnected) list.append(node);
    if (!still && list.children[index] !== node) list.insertBefore(node, list.children[index] ?? null);
  });
}
