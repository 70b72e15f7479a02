// The tree of calling contexts, outermost frames on top. A frame's width is its instructions.
import {addressWith} from './address.js';
import {hueOf, make} from './dom.js';
import {shortName} from './names.js';
import {largestFirst} from './profile.js';

const FRAME_HEIGHT = 20,
  LEAST_WIDTH = 2,
  MOST_FRAMES = 4000;

// Gives the nodes their links to each other, under one root.
export function treeOf(stacks) {
  if (stacks.root) return stacks.root;
  const root = {number: 0, depth: 0, inclusive: stacks.instructions, children: []};
  stacks.nodes.forEach((node, index) => {
    const above = stacks.nodes[node.parent] || root;
    Object.assign(node, {number: index + 1, above, depth: above.depth + 1, children: []});
    above.children.push(node);
  });
  for (const node of [root, ...stacks.nodes]) largestFirst(node.children, 'inclusive');
  return (stacks.root = root);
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
export function drawFrames(graph, zoomed, pixels) {
  const links = framesUnder(zoomed, pixels).map(({node, start, width, isAbove}) => {
    const text = node.function ? shortName(node.function) : 'all';
    const link = make(
      isAbove ? 'a.above' : 'a',
      {href: addressWith({zoom: node.number || null}), tabIndex: -1, ariaLabel: text, node},
      width * pixels > 24 && make('span', {}, text),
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
