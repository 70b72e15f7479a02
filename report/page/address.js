// Every view has an address, `#/VIEW?KEY=VALUE&…`, which holds all that is needed to show it again.

export function addressOf(view, values = {}) {
  const given = Object.entries(values).filter(([, value]) => value || value === 0);
  return `#/${view}${given.length ? '?' + new URLSearchParams(given) : ''}`;
}

function currentAddress() {
  const [, view, query] = /^#?\/?([^?]*)\??(.*)$/.exec(location.hash);
  return {view, values: Object.fromEntries(new URLSearchParams(query))};
}

// After some 200 changes of address in ten seconds, browsers ignore even links. A key that is held
// down would make more, so its changes wait here until it is let go.
let isKeyHeld = false,
  waiting = null;

export function addressWith(changes) {
  const {view, values} = currentAddress();
  return addressOf(view, {...values, ...waiting, ...changes});
}

// For a change within a view, which Back should not have to undo.
export function amendAddress(changes) {
  waiting = {...waiting, ...changes};
  if (isKeyHeld) return;
  history.replaceState(history.state, '', addressWith());
  waiting = null;
}

function noteKey({repeat}) {
  isKeyHeld = Boolean(repeat);
  if (waiting) amendAddress();
}

// A pane stands for its links, whose number grows as it is scrolled. The frames of a flame graph
// come and go too, so they are known by their ids.
const controls = () => [
  ...document.querySelectorAll('main :is(a, button, input, .pane):not(.pane a, .flame a)'),
];
const panes = () => [...document.querySelectorAll('.pane')];

const unfolders = () => [...document.querySelectorAll('.unfolds')];

// `unfolded` are the buttons that were pressed to show more, in order.
function currentPosition(unfolded) {
  return {
    unfolded,
    page: scrollY,
    panes: panes().map((pane) => pane.scrollTop),
    focus: controls().indexOf(document.activeElement.closest('.pane') || document.activeElement),
    focusId: document.activeElement.id,
  };
}

function restore(position) {
  for (const index of position.unfolded) {
    const button = unfolders()[index];
    if (button) button.click();
  }
  panes().forEach((pane, i) => (pane.scrollTop = position.panes[i]));
  const control = position.focusId
    ? document.getElementById(position.focusId)
    : controls()[position.focus];
  if (control) control.focus({preventScroll: true});
  scrollTo(0, position.page);
}

// Calls `show` for each address. Back, Forward and reloading return to where the reader was.
export function followAddress(show) {
  const positions = new Map();
  let visit = null;
  let unfolded = [];
  const arrive = () => {
    if (visit) positions.set(visit, currentPosition(unfolded));
    const state = history.state || {visit: Math.random() + 1};
    if (!history.state) history.replaceState(state, '');
    visit = state.visit;
    unfolded = [];
    waiting = null;
    scrollTo(0, 0);
    show(currentAddress());
    const position = positions.get(visit) || state.position;
    if (position) restore(position);
  };
  history.scrollRestoration = 'manual';
  const noteUnfolding = ({target}) =>
    target.matches('.unfolds') && unfolded.push(unfolders().indexOf(target));
  addEventListener('click', noteUnfolding, {capture: true});
  for (const type of ['keydown', 'keyup', 'pointerdown']) {
    addEventListener(type, noteKey, {capture: true});
  }
  addEventListener('hashchange', arrive);
  addEventListener('beforeunload', () =>
    history.replaceState({visit, position: currentPosition(unfolded)}, ''),
  );
  arrive();
}
