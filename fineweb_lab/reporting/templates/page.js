"use strict";

// Strings go in as text nodes, so nothing in a document can become markup.
function element(tag, className, ...children) {
  const made = document.createElement(tag);
  made.className = className;
  made.append(...children);
  return made;
}

// Boxes have autocomplete="off", since a browser refills them after Back and tells no script.
// What the reader chose is kept with the history's entry, and the page is drawn from that.
const isReturning = performance.getEntriesByType("navigation")[0]?.type === "back_forward";
const choices = (isReturning && history.state) || {};

function remember(key, value) {
  choices[key] = value;
  try {
    history.replaceState(choices, "");
  } catch {} // Safari limits how often.
}
window.addEventListener("hashchange", () => history.replaceState(choices, ""));

function download(button, text, detail = "") {
  const [, name, ending] = button.dataset.save.match(/(.*)(\.\w+)$/);
  const words = [document.body.dataset.subject, name, detail].filter(Boolean);
  const link = document.createElement("a");
  link.href = URL.createObjectURL(new Blob([text]));
  link.download = words.join("-").replace(/[^\p{L}\p{N}_.-]+/gu, "_") + ending;
  link.click();
}

for (const button of document.querySelectorAll("figure [data-save]")) {
  const svg = button.closest("figure").querySelector(".wide svg");
  button.addEventListener("click", () => download(button, new XMLSerializer().serializeToString(svg)));
}

for (const block of document.querySelectorAll("pre")) {
  const button = element("button", "", "Copy");
  button.setAttribute("aria-live", "polite");
  button.addEventListener("click", async () => {
    try {
      await navigator.clipboard.writeText(block.textContent);
      button.textContent = "Copied";
    } catch {
      getSelection().selectAllChildren(block); // A page served over plain HTTP has no clipboard.
      button.textContent = "Selected";
    }
    setTimeout(() => (button.textContent = "Copy"), 1500);
  });
  const box = element("div", "copy");
  block.replaceWith(box);
  box.append(block, button);
}

document.getElementById("contents")?.append(
  ...[...document.querySelectorAll("h2")].map((heading, place) => {
    const link = element("a", "", heading.dataset.short ?? heading.textContent);
    heading.id = `section-${place + 1}`;
    link.href = `#${heading.id}`;
    return link;
  }),
);
