// Loaded before the page is drawn, so that a chosen theme does not flash.
{
  const root = document.documentElement;
  if (localStorage.theme) root.dataset.theme = localStorage.theme;

  document.addEventListener("click", (event) => {
    if (!event.target.closest("#theme")) return;
    const system = matchMedia("(prefers-color-scheme: dark)").matches ? "dark" : "light";
    const next = (root.dataset.theme ?? system) === "dark" ? "light" : "dark";
    root.dataset.theme = next;
    if (next === system) localStorage.removeItem("theme");
    else localStorage.theme = next;
  });
}
