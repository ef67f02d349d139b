// List whatever on a page is off screen, cut off, too small or too faint to read.
() => {
  const shown = (selector) => [...document.querySelectorAll(selector)].filter((e) => e.checkVisibility());
  const light = (colour) => colour.match(/[\d.]+/g).slice(0, 3).map((c) => c / 255)
    .map((c) => (c > 0.04045 ? ((c + 0.055) / 1.055) ** 2.4 : c / 12.92))
    .reduce((sum, c, n) => sum + c * [0.2126, 0.7152, 0.0722][n], 0.05);
  const behind = (e) => {
    const colour = getComputedStyle(e).backgroundColor;
    return colour.startsWith("rgba") ? behind(e.parentElement) : colour;
  };
  const contrast = (e, paint) => Math.exp(Math.abs(Math.log(light(getComputedStyle(e)[paint]) / light(behind(e)))));
  const isOutside = (e, box) => {
    const [own, outer] = [e, box].map((one) => one.getBoundingClientRect());
    return own.left < outer.left - 1 || own.right > outer.right + 1;
  };
  const found = {
    offScreen: shown("td, th, pre, input, button, p, dd").filter((e) => isOutside(e, document.body)),
    cutOff: shown("svg text").filter((e) => isOutside(e, e.ownerSVGElement)),
    tiny: shown("svg text").filter((e) => parseFloat(getComputedStyle(e).fontSize) * Math.hypot(e.getScreenCTM().a, e.getScreenCTM().b) < 11),
    faint: [
      ...shown("td, p, li, a, button, mark, span, pre").filter((e) => contrast(e, "color") < 4.5),
      ...shown("svg text").filter((e) => contrast(e, "fill") < 4.5),
    ],
    unthemed: shown("svg > g > g:first-child > path").filter((e) => getComputedStyle(e).fill !== behind(e)),
  };
  return Object.entries(found).flatMap(([fault, all]) => all.map((e) => `${fault}: ${e.textContent.slice(0, 60)}`));
}
