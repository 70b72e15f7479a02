// The hottest code's size, on a logarithmic scale, against its share of the instructions.
import {size} from './wording.js';

const LEFT = 40,
  RIGHT = 545,
  TOP = 12,
  BOTTOM = 216;

function shape(tag, attributes, text = '') {
  const node = document.createElementNS('http://www.w3.org/2000/svg', tag);
  for (const [name, value] of Object.entries(attributes)) node.setAttribute(name, value);
  node.textContent = text;
  return node;
}

export function workingSetCurve(points) {
  const curve = shape('svg', {
    class: 'curve',
    viewBox: '0 0 560 240',
    role: 'img',
    'aria-label': 'Working set',
  });
  const add = (...parts) => curve.append(shape(...parts));
  const least = points[0].bytes,
    most = points.at(-1).bytes;
  const low = Math.floor(Math.log2(least) / 2) * 2,
    high = Math.log2(most) + 0.1;
  const x = (bytes) => LEFT + ((RIGHT - LEFT) * (Math.log2(bytes) - low)) / (high - low);
  const y = (share) => BOTTOM - (BOTTOM - TOP) * share;
  for (const share of [0, 0.25, 0.5, 0.75, 1]) {
    add('line', {x1: LEFT, x2: RIGHT, y1: y(share), y2: y(share)});
    add('text', {x: LEFT - 6, y: y(share) + 4, 'text-anchor': 'end'}, 100 * share + '%');
  }
  for (let power = low; power < high; power += 2) {
    add('text', {x: x(2 ** power), y: BOTTOM + 17, 'text-anchor': 'middle'}, size(2 ** power));
  }
  const path = points.map((point) => `${x(point.bytes)},${y(point.share)}`).join(' ');
  add('polygon', {points: `${x(least)},${BOTTOM} ${path} ${x(most)},${BOTTOM}`});
  add('polyline', {points: path});
  for (const {share, bytes} of points.filter((point) => [0.5, 0.9].includes(point.share))) {
    add('circle', {cx: x(bytes), cy: y(share), r: 3.5});
    add(
      'text',
      {class: 'mark', x: x(bytes) - 9, y: y(share) - 3, 'text-anchor': 'end'},
      `${100 * share}% in ${size(bytes)}`,
    );
  }
  return curve;
}
