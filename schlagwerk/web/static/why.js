// Lays a record's explanation over the desk, so that the reviewer's ticks stay as they are.

const dialog = document.querySelector("#reasons");

async function show(address) {
  const reply = await fetch(address).catch(() => null);
  const page = new DOMParser().parseFromString((await reply?.text()) ?? "", "text/html");
  const explanations = page.querySelector("#explanations");
  if (!explanations) return location.assign(address); // the page says what is wrong
  dialog.querySelector("#explanations").replaceWith(explanations);
  if (!dialog.open) dialog.showModal();
  dialog.querySelector("[name=heading]")?.focus();
}

document.querySelector("#why")?.addEventListener("click", (event) => {
  event.preventDefault();
  event.currentTarget.blur(); // or Enter would follow the link again, and not confirm
  show(event.currentTarget.href);
});

dialog.addEventListener("submit", (event) => {
  if (event.target.method === "dialog") return;
  event.preventDefault();
  show(`/explain?${new URLSearchParams(new FormData(event.target))}`);
});
