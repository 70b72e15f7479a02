// The tree of calling contexts, outermost frames on top. A frame's width is its instructions.
import {addressWith} from './address.js';
import {hueOf, make} from './dom.js';
import {binaryName, keyOf, label, shortName} from './names.js';
import {largestFirst} from './profile.js';
import {percent} from './wording.js';

const FRAME_HEIGHT = 20,
  LEAST_WIDTH = 2,
  READABLE_SHARE = 0.1,
  MOST_FRAMES = 4000;

// FNV-1a. Being a hash of the names from the root down, a frame's id is short however deep it is,
// and holds in the page of another recording.
function hashOf(text, seed) {
  let hash = seed;
  for (let i = 0; i < text.length; ++i) hash = Math.imul(hash ^ text.charCodeAt(i), 0x01000193);
  return (hash >>> 0).toString(36);
}
const idOf = (text) => hashOf(text, 0x811c9dc5) + hashOf(text, 1);

// Gives the nodes their ids and their links to each other, under one root.
export function treeOf(stacks) {
  if (stacks.root) return stacks.root;
  const root = {id: '', depth: 0, inclusive: stacks.instructions, children: []};
  stacks.by_id = new Map();
  for (const node of stacks.nodes) {
    const above = stacks.nodes[node.parent] || root,
      f = node.function;
    if (!f.id) f.id = idOf(`${keyOf(f)} ${binaryName(f)}`);
    let id = idOf(above.id + f.id);
    while (stacks.by_id.has(id)) id = idOf(id); // Static functions may be namesakes.
    stacks.by_id.set(id, Object.assign(node, {id, above, depth: above.depth + 1, children: []}));
    above.children.push(node);
  }
  for (const node of [root, ...stacks.nodes]) largestFirst(node.children, 'inclusive');
  return (stacks.root = root);
}

// The outermost frame in whose zoom `node` is wide enough to read.
export function zoomShowing(node) {
  let zoomed = node;
  while (zoomed.above && node.inclusive >= READABLE_SHARE * zoomed.above.inclusive)
    zoomed = zoomed.above;
  return zoomed;
}

function colourOf(f) {
  if (!f || !f.binary) return 'hsl(220 10% 80%)';
  let hash = 0;
  for (const letter of shortName(f)) hash = (hash * 31 + letter.charCodeAt(0)) % 9973;
  return `hsl(${hueOf(f.binary) - 10 + (hash % 24)} 88% ${66 + (hash % 13)}%)`;
}

// The zoomed node and those above it have the whole width. Starts and widths are shares of it.
function framesUnder(zoomed, pixels) {
  let frames = [{node: zoomed, start: 0, width: 1}];
  for (let i = 0; i < frames.length; ++i) {
    let {start} = frames[i];
    for (const node of frames[i].node.children) {
      const width = node.inclusive / zoomed.inclusive;
      if (!(width * pixels >= LEAST_WIDTH)) break;
      frames.push({node, start, width});
      start += width;
    }
  }
  if (frames.length > MOST_FRAMES) {
    const least = frames.map((frame) => frame.width).sort((a, b) => b - a)[MOST_FRAMES];
    frames = frames.filter((frame) => frame.width > least || frame.width === 1);
  }
  for (let node = zoomed.above; node; node = node.above) {
    frames.unshift({node, start: 0, width: 1, isAbove: true});
  }
  return frames;
}

// Fills `graph` with a link for each frame that is wide enough, by depth and then from the left.
// `all` is the root's instructions.
export function drawFrames(graph, zoomed, pixels, all) {
  const links = framesUnder(zoomed, pixels).map(({node, start, width, isAbove}) => {
    const text = node.function ? shortName(node.function) : 'all';
    const title = `${node.function ? node.function.name : text}\n${percent(node.inclusive, all)}`;
    const link = make(
      isAbove ? 'a.above' : 'a',
      {
        id: `frame-${node.id}`,
        href: addressWith({zoom: node.id, frame: null}),
        tabIndex: -1,
        ariaLabel: text,
        title,
        node,
      },
      width * pixels > 24 && label(text),
    );
    link.style.cssText = `left: ${100 * start}%; width: ${100 * width}%; top: ${
      node.depth * FRAME_HEIGHT
    }px; --colour: ${colourOf(node.function)}`;
    return link;
  });
  graph.replaceChildren(...links);
  graph.style.height = (links.at(-1).node.depth + 1) * FRAME_HEIGHT + 'px';
  return links;
}
