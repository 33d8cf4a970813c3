// Prices the form as it changes. One request runs at a time, and figures for older inputs stay dimmed.
const form = document.querySelector(".budget form");
const panel = document.getElementById("priced");
const fields = () => new URLSearchParams(new FormData(form)).toString();
let timer, isAsking = false;

function showTheKind() {
  for (const part of form.querySelectorAll("[data-kinds]")) {
    part.hidden = !part.dataset.kinds.includes(form.elements.kind.value);
  }
}

async function price() {
  if (isAsking) return;
  isAsking = true;
  const asked = fields();
  const mistyped = [...form.elements].find((each) => each.validity.badInput && each.offsetParent);
  try {
    if (mistyped) {
      panel.textContent = `${mistyped.labels[0].firstChild.textContent} is not complete.`;
    } else {
      const answer = await fetch(form.action, { method: "POST", body: new URLSearchParams(asked) });
      const page = new DOMParser().parseFromString(await answer.text(), "text/html");
      panel.replaceChildren(...(page.getElementById("priced")?.childNodes ?? [page.querySelector(".error")]));
    }
  } catch {
    panel.textContent = "The service did not answer, so there are no figures for these inputs.";
  }
  isAsking = false;
  if (asked === fields()) panel.ariaBusy = "false";
  else price();
}

// Each kind has its usual length, until someone sets the last day themselves.
let lastDayIsOurs = "usual" in form.elements.ends.dataset;

form.addEventListener("input", ({ target }) => {
  lastDayIsOurs &&= target.name !== "ends";
  if (lastDayIsOurs && target.name === "kind") form.elements.ends.value = target.selectedOptions[0].dataset.ends;
  showTheKind();
  panel.ariaBusy = "true";
  clearTimeout(timer);
  timer = setTimeout(price, 300);
});
showTheKind();
