// The table of who sent how much to whom. In a large job, a row stands for several ranks.

const MOST_ROWS = 32;

function fillMatrix() {
  const size = data.nodes.length;
  const ranksPerRow = Math.ceil(size / MOST_ROWS);
  const names = Array.from({ length: Math.ceil(size / ranksPerRow) }, (_, row) => {
    const [first, last] = [row * ranksPerRow, Math.min((row + 1) * ranksPerRow, size) - 1];
    return first === last ? `${first}` : `${first}–${last}`;
  });
  const inBytes = byId("measure").value === "bytes";
  const totals = names.map(() => names.map(() => null));
  for (const { matched } of messages) {
    const [from, to] = [matched.peer, matched.rank].map((rank) => Math.floor(rank / ranksPerRow));
    totals[from][to] += inBytes ? matched.bytes : 1;
  }
  const largest = Math.max(1, ...totals.flat());

  byId("matrix").replaceChildren();
  const heading = addElement(byId("matrix"), "tr");
  ["", ...names.map((name) => `to ${name}`)].forEach((text) => addElement(heading, "th", text));
  totals.forEach((row, from) => {
    const line = addElement(byId("matrix"), "tr");
    addElement(line, "th", `from ${names[from]}`);
    for (const total of row) {
      const cell = addElement(line, "td", total === null ? "" : inBytes ? showBytes(total) : `${total}`);
      cell.style.background = `rgb(30 140 220 / ${(0.55 * total) / largest})`;
    }
  });
}

byId("measure").onchange = fillMatrix;
fillMatrix();
