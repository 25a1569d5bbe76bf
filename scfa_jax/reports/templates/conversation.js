"use strict";
const player = document.querySelector("#player");
const sound = player?.querySelector("audio");
let playing = null; // The turn's element.
let stopAt = Infinity;

// Sorts the table by a column. Cells that have no value go last either way.
function sortBy(heading) {
  const body = heading.closest("table").tBodies[0];
  const isNumber = heading.classList.contains("number");
  const before = heading.getAttribute("aria-sort");
  const descends = before ? before === "ascending" : isNumber;
  for (const each of heading.parentElement.cells) each.removeAttribute("aria-sort");
  heading.setAttribute("aria-sort", descends ? "descending" : "ascending");
  const words = new Intl.Collator(undefined, { numeric: true });
  const rows = [...body.rows].map((row) => {
    const cell = row.cells[heading.cellIndex];
    const text = isNumber ? "" : cell.querySelector("bdi").textContent;
    return { row, text, value: Number(cell.dataset.value ?? 0), isEmpty: !cell.textContent };
  });
  const compare = (a, b) => (isNumber ? a.value - b.value : words.compare(a.text, b.text));
  // Among calls that end in the same emotion, the clearest comes first.
  rows.sort(
    (a, b) => a.isEmpty - b.isEmpty || (descends ? -1 : 1) * compare(a, b) || b.value - a.value,
  );
  body.replaceChildren(...rows.map(({ row }) => row));
  body.closest(".calls").scrollTop = 0;
}

// A long page keeps its calls as unparsed text, and builds only the one that the address names.
function showCall() {
  const id = location.hash.slice(1);
  const call = document.getElementById(id.split("-")[0]);
  const folded = call?.querySelector(":scope > noscript");
  if (!folded || call.classList.contains("open")) return;
  for (const each of document.querySelectorAll("section.open")) {
    each.classList.remove("open");
    each.replaceChildren(each.firstElementChild);
  }
  call.classList.add("open");
  call.insertAdjacentHTML("beforeend", folded.textContent);
  document.getElementById(id)?.scrollIntoView();
}

function play(turn) {
  const address = new URL(turn.querySelector("a.play").href);
  const [start, end] = address.hash.replace("#t=", "").split(",");
  if (turn === playing && !sound.paused) return sound.pause();
  playing?.classList.remove("playing");
  playing = turn;
  stopAt = end ? Number(end) : Infinity;
  address.hash = "";
  if (sound.src !== address.href || sound.error) sound.src = address.href;
  player.hidden = false;
  player.classList.remove("failed");
  sound.currentTime = Number(start);
  turn.classList.add("playing");
  sound.play().catch(() => {}); // A fault also raises the error event.
}

// The timeupdate event alone comes up to a quarter of a second late.
function stopAtEnd() {
  if (sound.currentTime >= stopAt) {
    stopAt = Infinity; // The player's own button goes on from here.
    sound.pause();
  }
}

if (sound) {
  let timer;
  sound.addEventListener("play", () => (timer ??= setInterval(stopAtEnd, 20)));
  sound.addEventListener("pause", () => {
    if (!sound.paused) return; // Another turn has started since.
    timer = clearInterval(timer);
    playing?.classList.remove("playing");
  });
  sound.addEventListener("error", () => {
    player.classList.add("failed");
    playing?.classList.remove("playing");
  });
}

document.addEventListener("click", (event) => {
  const heading = event.target.closest(".calls thead th");
  if (heading) return sortBy(heading);
  const link = event.target.closest("a");
  const mark = link?.closest(".track") && document.getElementById(link.getAttribute("href").slice(1));
  const turn = mark || event.target.closest(".turn");
  if (!turn?.querySelector("a.play")) return;
  if (link?.classList.contains("play")) event.preventDefault();
  else if (!mark && (link || !getSelection().isCollapsed)) return; // The reader is copying words.
  play(turn);
});
addEventListener("hashchange", showCall);
showCall();
