// The composer, and a transcript that follows its end unless the person is reading further up.
{
  const ids = ["scroller", "messages", "composer", "message", "poller", "latest"];
  const [scroller, messages, composer, box, poller, latest] = ids.map((id) => document.getElementById(id));
  const draft = `draft ${location.pathname}`;
  let sent = "";
  let following = true;
  let fromEnd = 0;

  const toEnd = () => (scroller.scrollTop = scroller.scrollHeight);
  const atEnd = () => scroller.scrollHeight - scroller.scrollTop - scroller.clientHeight < 40;

  function edited() {
    const wasAtEnd = atEnd();
    sessionStorage[draft] = box.value;
    box.style.height = "auto";
    box.style.height = `${box.scrollHeight}px`;
    if (wasAtEnd) toEnd();
  }

  function notePlace() {
    following = atEnd();
    latest.hidden = following;
  }

  scroller.addEventListener("scroll", notePlace);
  new ResizeObserver(() => following && toEnd()).observe(scroller); // a phone's keyboard, or a banner, takes room
  latest.addEventListener("click", () => {
    toEnd();
    scroller.focus();
  });

  box.addEventListener("input", edited);
  box.addEventListener("keydown", (event) => {
    if (event.key !== "Enter" || event.shiftKey || event.isComposing) return;
    event.preventDefault();
    if (box.value.trim()) composer.requestSubmit();
  });
  composer.addEventListener("htmx:beforeSend", () => (sent = box.value));
  composer.addEventListener("saved", () => {
    if (box.value.startsWith(sent)) box.value = box.value.slice(sent.length); // the person may have typed on
    edited();
    toEnd();
  });

  poller.addEventListener("htmx:configRequest", ({ detail }) => {
    detail.parameters.revision = messages.dataset.revision;
    detail.parameters.first = document.getElementById("earlier").dataset.first;
  });

  document.addEventListener("htmx:beforeSwap", () => {
    fromEnd = scroller.scrollHeight - scroller.scrollTop;
    notePlace();
  });
  document.addEventListener("htmx:afterRequest", ({ detail }) => {
    if (detail.xhr.status !== 200) return;
    if (detail.pathInfo.requestPath.includes("/earlier")) scroller.scrollTop = scroller.scrollHeight - fromEnd;
    else if (following && detail.elt === poller) toEnd();
  });

  box.value ||= sessionStorage[draft] ?? "";
  edited();
  toEnd();
  if (!messages.children.length) box.focus();
}
