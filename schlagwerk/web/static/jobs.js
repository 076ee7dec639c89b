// Follows the open jobs, and leaves the rest of the page alone.

const file = document.querySelector("[type=file]");
file.addEventListener("change", () => {
  file.setCustomValidity(file.files[0]?.size > file.dataset.limit * 1e6 ? file.dataset.large : "");
});

async function follow() {
  const open = [...document.querySelectorAll("[data-open]")];
  if (!open.length) return;
  const html = await fetch("/jobs").then((reply) => reply.text(), () => "");
  const page = new DOMParser().parseFromString(html, "text/html");
  for (const job of open) {
    const now = page.getElementById(job.id);
    if (now && !now.isEqualNode(job)) job.replaceWith(now);
  }
  setTimeout(follow, 1500);
}

setTimeout(follow, 500);
