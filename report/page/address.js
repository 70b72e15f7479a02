// Every view has an address, `#/VIEW?KEY=VALUE&…`, which holds all that is needed to show it again.

export function addressOf(view, values = {}) {
  const given = Object.entries(values).filter(([, value]) => value || value === 0);
  return `#/${view}${given.length ? '?' + new URLSearchParams(given) : ''}`;
}

export function currentAddress() {
  const [, view, query] = /^#?\/?([^?]*)\??(.*)$/.exec(location.hash);
  return {view, values: Object.fromEntries(new URLSearchParams(query))};
}

export function addressWith(changes) {
  const {view, values} = currentAddress();
  return addressOf(view, {...values, ...changes});
}

// For a change within a view, which Back should not have to undo.
export function amendAddress(changes) {
  history.replaceState(history.state, '', addressWith(changes));
}

const controls = () => [...document.querySelectorAll('main :is(a, button, input, .pane)')];
const panes = () => [...document.querySelectorAll('.pane')];

const unfolders = () => [...document.querySelectorAll('.unfolds')];

// `unfolded` are the buttons that were pressed to show more, in order.
function currentPosition(unfolded) {
  return {
    unfolded,
    page: scrollY,
    panes: panes().map((pane) => pane.scrollTop),
    focus: controls().indexOf(document.activeElement),
  };
}

function restore(position) {
  for (const index of position.unfolded) {
    const button = unfolders()[index];
    if (button) button.click();
  }
  panes().forEach((pane, i) => (pane.scrollTop = position.panes[i]));
  const control = controls()[position.focus];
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
    if (!history.state) history.replaceState({visit: Math.random() + 1}, '');
    visit = history.state.visit;
    unfolded = [];
    scrollTo(0, 0);
    show(currentAddress());
    const position = positions.get(visit) || history.state.position;
    if (position) restore(position);
  };
  history.scrollRestoration = 'manual';
  const noteUnfolding = ({target}) =>
    target.matches('.unfolds') && unfolded.push(unfolders().indexOf(target));
  addEventListener('click', noteUnfolding, {capture: true});
  addEventListener('hashchange', arrive);
  addEventListener('beforeunload', () =>
    history.replaceState({visit, position: currentPosition(unfolded)}, ''),
  );
  arrive();
}
