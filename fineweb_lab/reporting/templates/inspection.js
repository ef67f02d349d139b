
const data = JSON.parse(document.getElementById("data").textContent);
const EXAMPLES_SHOWN = 3;
const FATES_SHOWN = 12;
const FIRES = {
  "<": (value, threshold) => value < threshold,
  "<=": (value, threshold) => value <= threshold,
  ">": (value, threshold) => value > threshold,
  ">=": (value, threshold) => value >= threshold,
  "==": (value, threshold) => value === threshold,
  "!=": (value, threshold) => value !== threshold,
};
const UNPREDICTED = {
  looser: "A looser rule cannot be predicted: what it lets in was never trained on.",
  harsh: "Too little is left to predict the effect.",
  unranked: "A screen predicts only rules that rank documents.",
};

function prediction(found) {
  if (typeof found === "string") return UNPREDICTED[found];
  const [change, low, high] = found.map((value) => (value < 0 ? "" : "+") + value.toFixed(4));
  return `Predicted change in score: ${change} (${low} to ${high}).`;
}

// Strings go in as text nodes, so nothing in a document can become markup.
function element(tag, className, ...children) {
  const made = document.createElement(tag);
  made.className = className;
  made.append(...children);
  return made;
}

function showExamples(place, examples) {
  const shown = examples.slice(0, EXAMPLES_SHOWN).map((example) => {
    const value = element("b", "", String(Number(example.value.toPrecision(4))));
    const label = element("p", "aside", value, " ", example.url);
    return element("div", "excerpt", label, element("p", "", example.text));
  });
  place.replaceChildren(...(shown.length ? shown : [element("p", "aside", "None in the sample.")]));
}

function shade(section, rule, stop) {
  const [left, bottom, width, height] = data.box;
  const place = rule.places[stop];
  const [from, to] = { "<": [0, place], ">": [place, 1] }[rule.drop_if[0]] ?? [place, place];
  const plot = section.querySelector("svg").getBoundingClientRect();
  Object.assign(section.querySelector(".shade").style, {
    left: `${100 * (left + from * width)}%`,
    width: `${100 * (to - from) * width}%`,
    top: `${(1 - bottom - height) * plot.height}px`,
    height: `${height * plot.height}px`,
    [rule.drop_if[0] === "<" ? "borderRight" : "borderLeft"]: "2px solid #b3261e",
  });
}

function update(section, rule) {
  const stop = section.querySelector("[type=range]").valueAsNumber;
  const threshold = rule.stops[stop];
  section.querySelector("[type=number]").value = threshold;
  ["documents", "tokens"].forEach((name, row) => {
    const count = rule.removed[row][stop];
    const share = (100 * count) / (rule.incoming[row] || 1);
    section.querySelector(`.${name}`).value = count.toLocaleString("en");
    section.querySelector(`.${name}-share`).textContent = `(${share.toFixed(1)}%)`;
  });
  if (rule.predicted) section.querySelector(".predicted").value = prediction(rule.predicted[stop]);
  const distance = (example) => Math.abs(example.value - threshold);
  const nearest = [...rule.examples].sort((a, b) => distance(a) - distance(b));
  const fires = (example) => FIRES[rule.drop_if](example.value, threshold);
  showExamples(section.querySelector(".dropped > div"), nearest.filter(fires));
  showExamples(section.querySelector(".kept > div"), nearest.filter((one) => !fires(one)));
  shade(section, rule, stop);
}

const sections = [...document.querySelectorAll("section.rule")];
const tabs = [...document.querySelectorAll(".rules nav button")];

function choose(chosen) {
  sections.forEach((section, place) => {
    section.hidden = place !== chosen;
    tabs[place].setAttribute("aria-current", place === chosen);
  });
  update(sections[chosen], data.rules[chosen]);
}

data.rules.forEach((rule, place) => {
  const section = sections[place];
  const slider = section.querySelector("[type=range]");
  slider.value = rule.stops.indexOf(rule.threshold);
  slider.addEventListener("input", () => update(section, rule));
  // Counts are exact at the stops only, so a typed threshold moves to the nearest.
  section.querySelector("[type=number]").addEventListener("change", (event) => {
    const gaps = rule.stops.map((stop) => Math.abs(stop - event.target.valueAsNumber));
    if (!Number.isNaN(gaps[0])) slider.value = gaps.indexOf(Math.min(...gaps));
    update(section, rule);
  });
  tabs[place].addEventListener("click", () => choose(place));
});

if (sections.length) {
  const taken = data.rules.map((rule) => rule.removed[1][rule.stops.indexOf(rule.threshold)]);
  choose(taken.indexOf(Math.max(...taken)));
  window.addEventListener("resize", () => choose(sections.findIndex((one) => !one.hidden)));
}

function bare(url) {
  let text = url.trim().toLowerCase();
  try {
    text = decodeURIComponent(text);
  } catch {} // A lone % is no escape.
  return text.replace(/^[a-z]+:\/\//, "").replace(/\/$/, "");
}

// A URL on this page has "…" in place of whatever may be a credential.
function matches(url, wanted) {
  if (url.toLowerCase().includes(wanted)) return true;
  const parts = url.includes("…") ? bare(url).split("…") : [];
  return parts.length > 0 && wanted.startsWith(parts[0]) && parts.every((p) => wanted.includes(p));
}

document.getElementById("url").addEventListener("input", (event) => {
  const wanted = bare(event.target.value);
  const found = wanted ? data.outcomes.filter(([url]) => matches(url, wanted)) : [];
  found.sort(([a], [b]) => a.length - b.length);
  const lines = found.slice(0, FATES_SHOWN).map(([url, reason]) => {
    const verdict = reason === "kept" ? ["better", "kept"] : ["worse", `dropped by ${reason}`];
    return element("li", "", element("span", ...verdict), " ", url);
  });
  const notes = [
    found.length > FATES_SHOWN && `${(found.length - FATES_SHOWN).toLocaleString("en")} more match.`,
    !found.length && "No URL on this page has that.",
    !data.hasEveryOutcome && `This page holds the first ${data.outcomes.length.toLocaleString("en")} URLs.`,
    "For the value that decided, run the same command with inspect.url=",
  ];
  if (wanted) lines.push(element("li", "", notes.filter(Boolean).join(" ")));
  document.getElementById("outcomes").replaceChildren(...lines);
});
