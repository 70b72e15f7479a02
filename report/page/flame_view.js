// The flame graph, with zoom and search.
import {addressOf, addressWith, amendAddress} from './address.js';
import {card, flag, make, note, whenSized} from './dom.js';
import {drawFrames, treeOf, zoomShowing} from './flame_graph.js';
import {addressOfFunction, keyOf, label, linkWithBinary} from './names.js';
import {largestFirst, sum} from './profile.js';
import {searchBox, searchFor} from './search.js';
import {grouped, percent, quantity} from './wording.js';

const TITLE = 'Flame graph';

// A match inside another is already counted.
function outermostMatches(zoomed, isWanted) {
  const matches = [];
  for (const pending = [zoomed]; pending.length; ) {
    const node = pending.pop();
    if (node.function && isWanted(node.function)) {
      matches.push(node);
    } else {
      for (const child of node.children) pending.push(child);
    }
  }
  return matches;
}

function frameAfter(key, link, links) {
  const {node} = link,
    beside = (step) => {
      const other = links[links.indexOf(link) + step];
      return other && other.node.depth === node.depth && other;
    };
  if (key === 'ArrowUp') return links.find((other) => other.node === node.above);
  if (key === 'ArrowDown') return links.find((other) => other.node.above === node);
  return beside(key === 'ArrowLeft' ? -1 : 1);
}

function boundNote({nodes, all_nodes, largest_left_out}) {
  return (
    nodes.length < all_nodes &&
    note(
      `To bound its size, this page has the ${grouped(nodes.length)} largest of `,
      `${grouped(all_nodes)} contexts. The others, of at most `,
      `${quantity(largest_left_out, 'instruction')} each, count in their callers' frames. `,
      flag('etmprof profile --format folded'),
      ' writes them all.',
    )
  );
}

function wholeStacksNote({whole_share}) {
  const share = percent(Math.floor(1000 * whole_share), 1000);
  return (
    whole_share < 1 &&
    note(
      `${share} of the instructions have a whole stack. Where the trace did not show the outer frames, they are [unknown]. Frames that were cut to bound the tree are [cold].`,
    )
  );
}

export function graphView(stacks, values) {
  const {title = TITLE, unit = 'instructions'} = stacks,
    {amount = (count) => quantity(count, 'instruction')} = stacks;
  const root = treeOf(stacks),
    zoomed = stacks.by_id.get(values.zoom) || root;
  const graph = make('div.flame', {role: 'group', ariaLabel: 'Frames'});
  const details = make('div.details', {role: 'status'}),
    matched = make('small', {role: 'status'});
  const search = searchBox(values.q, (q) => {
    amendAddress({q});
    draw(graph.clientWidth);
  });
  const functions = [...new Set(stacks.nodes.map((node) => node.function))];
  let links = [],
    current = null;

  function describe({function: f, inclusive, calls}) {
    const counts = [
      `${amount(inclusive)}, ${percent(inclusive, root.inclusive)} of all`,
      calls > 0 && quantity(calls, 'call'),
    ];
    const named = make('span', {}, f ? linkWithBinary(f) : 'all');
    if (f) named.firstChild.replaceChildren(label(named.firstChild.textContent));
    details.replaceChildren(named, make('span', {}, counts.filter(Boolean).join(' · ')));
  }

  // Only one frame is a stop for Tab.
  function choose(link) {
    if (current) current.tabIndex = -1;
    (current = link).tabIndex = 0;
    describe(link.node);
  }

  function draw(pixels) {
    const hadFocus = graph.contains(document.activeElement),
      isWanted = searchFor(search.value, functions);
    links = drawFrames(graph, zoomed, pixels, root.inclusive);
    choose(links.find((link) => link.node === zoomed));
    if (hadFocus) current.focus({preventScroll: true});
    graph.classList.toggle('searched', Boolean(isWanted));
    matched.textContent = '';
    if (!isWanted) return;
    for (const link of links) {
      if (link.node.function && isWanted(link.node.function)) link.classList.add('match');
    }
    const matches = outermostMatches(zoomed, isWanted);
    const share = percent(sum(matches, 'inclusive'), zoomed.inclusive);
    const bound = stacks.nodes.length < stacks.all_nodes ? 'At least ' : '';
    matched.textContent = `${bound}${share} ${zoomed === root ? '' : 'of this zoom '}matches`;
    if (matches.length && !graph.querySelector('.match:not(.above)')) {
      const href = addressWith({zoom: zoomShowing(largestFirst(matches, 'inclusive')[0]).id});
      matched.append(', in frames too narrow to draw. ', make('a', {href}, 'Show the largest'));
    }
  }

  graph.onmouseover = ({target}) => target.closest('a') && describe(target.closest('a').node);
  graph.onmouseleave = () => describe(current.node);
  graph.addEventListener('focusin', ({target}) => choose(target));
  graph.onkeydown = (event) => {
    const {key} = event,
      f = current.node.function;
    if (event.altKey || event.ctrlKey || event.metaKey) return;
    if (key === 'Escape') location.hash = addressWith({zoom: null, frame: null});
    if (key === 'o' && f) location.hash = addressOfFunction(f);
    if (!key.startsWith('Arrow')) return;
    event.preventDefault();
    (frameAfter(key, current, links) || current).focus();
  };

  const drawIfSized = whenSized(graph, draw);
  const help = note(
    `Width is ${unit}. Click a frame to zoom, or one above to zoom out; the name over the `,
    'graph opens its function. Keys: arrows move, Enter zooms, Esc shows all, O opens.',
  );
  return {
    title,
    content: [
      make(
        'section',
        {ariaLabel: title},
        make('h2', {}, title, matched, search),
        values.zoom && zoomed === root && note('This profile lacks the frame that the link names.'),
        details,
        graph,
        help,
        wholeStacksNote(stacks),
        boundNote(stacks),
      ),
    ],
    settle() {
      drawIfSized();
      const shown = links.find((link) => link.node.id === values.frame);
      (shown || current).focus({preventScroll: true});
      if (shown) choose(shown);
      if (current.getBoundingClientRect().top > innerHeight / 2)
        current.scrollIntoView({block: 'center'});
    },
  };
}

// Leads to the function's largest frame. Null if the page has none of them.
export function addressOfFrame(f) {
  const {stacks} = f.profile;
  treeOf(stacks);
  const node = stacks.nodes.find((other) => other.function === f);
  return node
    ? addressOf('flame', {q: keyOf(f), zoom: zoomShowing(node).id, frame: node.id})
    : null;
}

export function flameView({stacks}, values) {
  if (stacks) return graphView(stacks, values);
  const advice = note(
    'This profile has no call stacks. Run ',
    flag('etmprof report --stacks'),
    ' on the recordings, or on lists that ',
    flag('etmprof decode --stacks'),
    ' made.',
  );
  return {title: TITLE, content: [card(TITLE, '', advice)]};
}
