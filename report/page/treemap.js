// Binaries and their functions, each with an area for its instructions.
import {hierarchy, treemap} from 'd3-hierarchy';

import {addressOf} from './address.js';
import {hueOf, make, whenSized} from './dom.js';
import {addressOfFunction, label, shortName} from './names.js';
import {groupedBy, sum} from './profile.js';
import {functionCount, percent} from './wording.js';

const HEIGHT = 340,
  LABEL_HEIGHT = 22,
  LEAST_AREA = 200;

// Unlike its rank, this names the binary in the page of another recording too.
export const zoomOf = (binary) => binary.build_id || binary.path;

function binaryTile(binary, functions, leastInstructions, isZoomed) {
  const hue = hueOf(binary);
  const shown = functions.filter((f) => f.instructions >= leastInstructions);
  const children = shown.map((f, rank) => ({
    text: shortName(f),
    instructions: f.instructions,
    href: addressOfFunction(f),
    colour: `hsl(${hue + (rank % 3) * 5} 78% ${68 + (rank % 4) * 3}%)`,
  }));
  if (shown.length < functions.length) {
    children.push({
      text: `Smaller: ${functionCount(functions.filter((f) => f.instructions < leastInstructions))}`,
      instructions: binary.instructions - sum(shown, 'instructions'),
      href: addressOf('functions', {binary: binary.name}),
      colour: `hsl(${hue} 30% 84%)`,
    });
  }
  const href = addressOf('overview', {zoom: !isZoomed && zoomOf(binary)});
  const text = isZoomed ? `${binary.name} (show all)` : binary.name;
  return {text, href, colour: `hsl(${hue} 55% 32%)`, children};
}

function tileLink({data, children, value, x0, y0, x1, y1}, total) {
  const hasRoom = x1 - x0 > 44 && y1 - y0 > 17,
    title = `${data.text}\n${percent(value, total)}`;
  // The keyboard reaches the small ones through the list of functions.
  const tile = make(
    children ? 'a.binary' : 'a',
    {href: data.href, title, ariaLabel: title, tabIndex: children ? 0 : -1},
    hasRoom && label(data.text),
  );
  tile.style.cssText = `left: ${x0}px; top: ${y0}px; width: ${x1 - x0}px; height: ${y1 - y0}px`;
  tile.style.background = data.colour;
  return tile;
}

// `zoomed` is one binary, or undefined for all.
export function executionMap(profile, zoomed) {
  const functionsOf = groupedBy(
    profile.functions.filter((f) => !f.is_frame),
    (f) => f.binary,
  );
  const binaries = (zoomed ? [zoomed] : profile.binaries).filter((binary) => binary.instructions);
  const node = make('div.map');
  node.style.height = `${HEIGHT}px`;
  const draw = whenSized(node, (width) => {
    const least = (sum(binaries, 'instructions') * LEAST_AREA) / (width * HEIGHT);
    const children = binaries.map((b) => binaryTile(b, functionsOf.get(b), least, b === zoomed));
    const layOut = treemap()
      .size([width, HEIGHT])
      .round(true)
      .paddingTop((tile) => (tile.depth === 1 ? Math.min(LABEL_HEIGHT, tile.y1 - tile.y0) : 0));
    const tiles = layOut(hierarchy({children}).sum((tile) => tile.instructions || 0)).descendants();
    node.replaceChildren(...tiles.slice(1).map((tile) => tileLink(tile, profile.instructions)));
  });
  return {node, draw};
}
