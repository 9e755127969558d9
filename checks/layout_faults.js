// Lists the text on a page that overflows, overlaps, is turned, or repeats where it should differ.
(mayScroll) => {
  const faults = [], lines = [];
  const walker = document.createTreeWalker(document.body, NodeFilter.SHOW_TEXT);
  while (walker.nextNode()) {
    const node = walker.currentNode, parent = node.parentElement, text = node.data.trim();
    if (!text) continue;
    const range = document.createRange();
    range.selectNodeContents(node);
    const home = parent.closest("td, th, svg, figure, .tiles > div, .pair > *, body").getBoundingClientRect();
    const scroller = mayScroll && parent.closest(".scroll");
    const frame = (parent.closest(".pair > *") ?? document.body).getBoundingClientRect();
    for (let element = parent; element; element = element.parentElement) {
      const style = getComputedStyle(element);
      if (style.writingMode != "horizontal-tb" || style.transform != "none") faults.push(`turned: ${text}`);
    }
    for (const box of range.getClientRects()) {
      if (box.width < 1) continue;
      const leaves = (outer) => box.left < outer.left - 1.5 || box.right > outer.right + 1.5;
      if (leaves(home) || (!scroller && leaves(frame))) faults.push(`overflows: ${text}`);
      // A line's box is taller than its ink.
      const inset = box.height / 5;
      lines.push({ node, text, left: box.left, right: box.right, top: box.top + inset, bottom: box.bottom - inset });
    }
  }
  lines.sort((a, b) => a.top - b.top);
  lines.forEach((a, at) => {
    for (let next = at + 1; next < lines.length && lines[next].top < a.bottom; next++) {
      const b = lines[next], shared = Math.min(a.right, b.right) - Math.max(a.left, b.left);
      if (a.node != b.node && shared > 1) faults.push(`overlaps: ${a.text} and ${b.text}`);
    }
  });
  const labelSets = [
    [".legend", ":scope > span"], [".bars", "th"], [".confusion", "th[scope=col]"], [".confusion", "tbody th"],
    ["svg", "text[text-anchor=middle]"], ["svg", "text[text-anchor=end]:not(.named)"],
  ];
  for (const [group, label] of labelSets) {
    for (const element of document.querySelectorAll(group)) {
      const texts = [...element.querySelectorAll(label)].map((each) => each.textContent);
      faults.push(...texts.filter((text, at) => texts.indexOf(text) < at).map((text) => `repeats: ${text}`));
    }
  }
  return faults;
}
