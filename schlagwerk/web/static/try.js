// Shows each agent's step as it arrives.

const form = document.querySelector("#try"), button = form.querySelector("button");
const steps = document.querySelector("#steps"), result = document.querySelector("#result");

function show({ step, success, html }) {
  if (html) return (result.innerHTML = html); // the server has escaped the text
  const item = document.createElement("li");
  item.textContent = step.join("\n");
  item.className = success ? "" : "failed";
  steps.append(item);
}

async function index() {
  const reply = await fetch("/try", { method: "POST", body: new URLSearchParams(new FormData(form)) });
  if (reply.redirected) return location.assign(reply.url);
  if (!reply.ok) throw new Error(reply.statusText);
  const reader = reply.body.pipeThrough(new TextDecoderStream()).getReader();
  for (let rest = "", piece; !(piece = await reader.read()).done; ) {
    const lines = (rest + piece.value).split("\n");
    rest = lines.pop();
    lines.map((line) => JSON.parse(line)).forEach(show);
  }
}

form.addEventListener("submit", async (event) => {
  event.preventDefault();
  steps.replaceChildren();
  result.replaceChildren();
  button.disabled = true;
  await index().catch((error) => show({ step: [error.message] }));
  button.disabled = false;
});
