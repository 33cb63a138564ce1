// A click is lost if its element is replaced between the press and the release. That happens when
// the press ends the typing of a date, or when new figures arrive. So drawing waits for the release.

let isPressed = false;
const waiting = new Set();

export function afterClick(draw) {
  if (isPressed) waiting.add(draw);
  else draw();
}

function release() {
  if (!isPressed) return;
  isPressed = false;
  // The click itself comes after the release.
  setTimeout(() => {
    const due = [...waiting];
    waiting.clear();
    due.forEach(afterClick);
  });
}

// A finger's tap sends these mouse events too.
addEventListener("mousedown", ({ button }) => (isPressed = button === 0), true);
// The page is not told of a release over a list that has dropped down.
for (const name of ["mouseup", "dragend", "change", "keydown"]) {
  addEventListener(name, release, true);
}
addEventListener("mousemove", ({ buttons }) => buttons || release(), true);
