"use strict";

for (const button of document.querySelectorAll("[data-save]")) {
  button.addEventListener("click", () => {
    const text =
      button.dataset.text ??
      new XMLSerializer().serializeToString(button.closest("figure").querySelector("svg"));
    const link = document.createElement("a");
    link.href = URL.createObjectURL(new Blob([text]));
    link.download = button.dataset.save;
    link.click();
  });
}
