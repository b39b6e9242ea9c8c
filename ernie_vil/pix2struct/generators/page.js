// What a reader sees of the page, scrolled by `share` of its length. A node is a list of nodes,
// {image, alt, box} or {words: [{text, boxes}]}. A box is [left, top, right, bottom] in the view.
(share) => {
  const MAX_DEPTH = 200;
  // A character of a script without spaces is a word. A word keeps the space after it.
  const WORD = /(?:[\p{sc=Han}\p{sc=Hiragana}\p{sc=Katakana}]|[^\s\p{sc=Han}\p{sc=Hiragana}\p{sc=Katakana}]+)\s*/gu;
  const style = document.createElement("style");
  style.textContent = "* { pointer-events: auto !important; animation: none !important }";
  document.documentElement.append(style);
  const top = Math.round(share * (document.documentElement.scrollHeight - innerHeight));
  scrollTo({ top, behavior: "instant" });

  const corners = (r) => [r.left, r.top, r.right, r.bottom];
  const touchesView = (r) => r.bottom > 0 && r.top < innerHeight;
  const inView = (r) =>
    r.left >= -1 && r.top >= -1 && r.right <= innerWidth + 1 && r.bottom <= innerHeight + 1;
  // Something clipped or covered is not what a click at its middle would reach.
  const seen = (r, element) =>
    r.width >= 1 && r.height >= 4 && inView(r) &&
    document.elementFromPoint(r.left + r.width / 2, r.top + r.height / 2) === element;
  const opaque = (element) => element.checkVisibility({ opacityProperty: true });
  const range = document.createRange();

  function text(node) {
    const parent = node.parentElement;
    range.selectNodeContents(node);
    if (!touchesView(range.getBoundingClientRect()) || !opaque(parent)) return null;
    if (/^rgba\(.*, 0\)$/.test(getComputedStyle(parent).color)) return null;
    const words = [];
    for (const match of node.data.matchAll(WORD)) {
      const word = match[0].trimEnd();
      range.setStart(node, match.index);
      range.setEnd(node, match.index + word.length);
      const rectangles = [...range.getClientRects()].filter((r) => r.width > 0);
      if (rectangles.length && rectangles.every((r) => seen(r, parent))) {
        words.push({ text: word === match[0] ? word : `${word} `, boxes: rectangles.map(corners) });
      }
    }
    return words.length ? { words } : null;
  }

  function visit(node, depth) {
    if (node.nodeType === Node.TEXT_NODE) return text(node);
    if (node instanceof HTMLImageElement) {
      const r = node.getBoundingClientRect();
      const shown = node.naturalWidth && opaque(node) && seen(r, node);
      return shown ? { image: node.currentSrc, alt: node.alt, box: corners(r) } : null;
    }
    if (depth > MAX_DEPTH) return null;
    const children = [...node.childNodes].map((child) => visit(child, depth + 1)).filter(Boolean);
    return children.length > 1 ? children : (children[0] ?? null);
  }

  return JSON.stringify(document.body ? visit(document.body, 0) : null);
}
