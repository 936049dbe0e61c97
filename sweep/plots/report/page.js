// Connects the controls to the charts. Every number was computed in Python.
const byId = (id) => document.getElementById(id);
const data = JSON.parse(byId("data").textContent);
const charts = JSON.parse(byId("charts").textContent);
const slider = byId("lam");
const ERRORS_ONLY = 1; // Vega warns of every chart whose data have not come yet.

const colour = (name) => getComputedStyle(document.documentElement).getPropertyValue(name);
const text = (value) => {
  const rounded = Number(value.toPrecision(4));
  return rounded && (rounded < 1e-4 || rounded >= 1e7) ? rounded.toExponential() : String(rounded);
};
const position = (lam) => Math.log10(lam || data.zero);
const embed = async (element, name) =>
  (await vegaEmbed(element, structuredClone(charts[name]), { actions: false, renderer: "svg", mode: "vega-lite", logLevel: ERRORS_ONLY })).view;

function update(view, datasets, range) {
  for (const [name, rows] of Object.entries(datasets)) view.data(name, rows);
  if (range) view.signal("range", range);
  return view.runAsync();
}

const figures = [];
for (const element of document.querySelectorAll("#panels figure")) {
  const fit = await embed(element.querySelector(".fit-chart"), "fit");
  figures.push({ element, fit, cost: await embed(element.querySelector(".cost-chart"), "cost") });
}
const eoutView = await embed(byId("eout"), "eout");
const surfaceView = await embed(byId("surface"), "surface");

const selectOf = (axis) => [...document.querySelectorAll("#pickers select")].find(({ name }) => name === axis);

// The place of the current choices in a row-major array over these pickers.
const flatIndex = (pickers) =>
  pickers.reduce((index, { axis, labels }) => index * labels.length + selectOf(axis).selectedIndex, 0);
const scene = () => data.scenes[flatIndex(data.pickers)];

function points({ frame: [low, high] }, xs, heights) {
  return heights.map((height, i) => ({ x: xs[i], y: low + (height / 1000) * (high - low) }));
}

function cells(curve) {
  return curve.places.map((place, i) => {
    const [y, reach] = curve.states[i] ? [null, null] : [curve.eout[i], data.errorsInBand * curve.se[i]];
    const [low, high] = y === null ? [null, null] : [y - reach, y + reach];
    return { model: curve.model, lam: data.lam[place], x: position(data.lam[place]), y, low, high };
  });
}

async function showScene() {
  const { panels, curves } = scene();
  byId("no-code").hidden = panels.length > 0;
  byId("panels").style.display = panels.length ? "" : "none";
  const dearest = Math.max(...panels.flatMap((p) => p.ein.map((ein, i) => ein + p.penalty[i])));
  for (const [i, panel] of panels.entries()) {
    const datasets = {
      points: points(panel, panel.points.x, panel.points.y),
      heldOut: points(panel, panel.heldOut.x, panel.heldOut.y),
      target: points(panel, panel.target.x, panel.target.y),
    };
    await update(figures[i].fit, datasets, panel.frame);
    await update(figures[i].cost, {}, [0, dearest || 1]);
  }

  const all = curves.flatMap(cells);
  const best = curves
    .filter(({ best }) => best[0] !== null)
    .map(({ model, best }) => ({ model, x: position(best[0]), y: best[1] }));
  const heights = all.map(({ y }) => y).filter((y) => y !== null);
  const [low, high] = heights.length ? [Math.min(...heights), Math.max(...heights)] : [0, 1];
  // Show the valleys and the underfitting side, however high the overfitting side climbs.
  const top = Math.min(high, Math.max(...best.map(({ y }) => 2 * y), heights.at(-1) ?? 1));
  const margin = 0.08 * (top - low) || 0.1 * top || 1;
  const alone = ({ lam }) => lam === 0 || curves[0].places.length < 3;
  const datasets = { curves: all.filter((cell) => !alone(cell)), dots: all.filter(alone), best };
  await update(eoutView, datasets, [low - margin, top + margin]);
  await showSurface();
  await showLam();
}

function showSurface() {
  const { axes: [across, up], others, lam, flags } = data.surface;
  const pickers = data.pickers.filter(({ axis }) => others.includes(axis));
  const start = flatIndex(pickers) * across.labels.length * up.labels.length;
  const all = across.labels.flatMap((x, i) =>
    up.labels.map((y, j) => {
      const place = start + i * up.labels.length + j;
      return { x, y, lam: lam[place], flag: flags[place] };
    }),
  );
  const sound = all.filter(({ flag }) => flag < 2);
  const roots = sound.map(({ lam }) => Math.sqrt(lam));
  const light = Math.min(...roots) + 0.62 * (Math.max(...roots) - Math.min(...roots));
  const roomy = across.labels.length <= 6 && up.labels.length <= 12;
  const texts = all.map((cell) => ({
    ...cell,
    text: (roomy && cell.flag < 3 ? `${text(+cell.lam.toPrecision(3))} ` : "") + ["", "!", "?", "–"][cell.flag],
    ink: cell.flag < 2 && Math.sqrt(cell.lam) <= light ? "white" : "black",
  }));
  const held = pickers.map(({ axis }) => `${axis} = ${selectOf(axis).value}`);
  if (data.surface.holdsModel) held.push(data.model);
  byId("surface-held").textContent = held.length ? `At ${held.join(", ")}.` : "";
  return update(surfaceView, { cells: sound, blank: all.filter(({ flag }) => flag >= 2), texts });
}

function reading(curve, place) {
  const i = curve.places.indexOf(place);
  const item = document.createElement("li");
  const value = document.createElement("b");
  const known = i >= 0 && curve.eout[i] !== null;
  value.textContent = known ? text(curve.eout[i]) : i < 0 ? "not swept at this λ" : curve.states[i];
  const doubt = known ? (curve.states[i] ? ", unreliable" : ` ± ${text(curve.se[i])}`) : "";
  const best = curve.best[0] === null ? "" : `; least at λ = ${text(curve.best[0])}`;
  item.append(`${curve.model}: `, value, doubt, best);
  return item;
}

async function showLam() {
  const place = slider.valueAsNumber;
  const lam = data.lam[place];
  const { panels, curves } = scene();
  byId("lam-value").textContent = text(lam);
  slider.setAttribute("aria-valuetext", `λ = ${text(lam)}`);
  byId("readings").replaceChildren(...curves.map((curve) => reading(curve, place)));
  for (const [i, panel] of panels.entries()) {
    const { element, fit, cost } = figures[i];
    const [ein, penalty] = [panel.ein[place], panel.penalty[place]];
    element.querySelector(".ein").textContent = text(ein);
    element.querySelector(".penalty").textContent = text(penalty);
    await update(fit, { fit: points(panel, panel.along, panel.fits[place]) });
    await update(cost, {
      cost: [
        { start: 0, end: ein, colour: colour("--training") },
        { start: ein, end: ein + penalty, colour: colour("--complexity") },
      ],
    });
  }
  const marker = curves.flatMap(cells).filter((cell) => cell.lam === lam && cell.y !== null);
  await update(eoutView, { marker, rule: [{ x: position(lam) }] });
}

function moveTo(lam) {
  const distances = data.lam.map((value) => Math.abs(position(value) - position(lam)));
  slider.value = distances.indexOf(Math.min(...distances));
}

function optimum() {
  const { best, places } = scene().curves.find(({ model }) => model === data.model);
  return best[0] ?? data.lam[places[0]];
}

// Vega must finish one update before the next begins.
let drawing = Promise.resolve();
let pending = 0;
function draw(show) {
  pending += 1;
  document.body.setAttribute("aria-busy", "true");
  drawing = drawing.then(show).finally(() => {
    pending -= 1;
    document.body.setAttribute("aria-busy", String(pending > 0));
  });
}

slider.addEventListener("input", () => draw(showLam));
byId("pickers").addEventListener("change", () => draw(showScene));
byId("to-optimum").addEventListener("click", () => {
  moveTo(optimum());
  draw(showLam);
});
moveTo(data.startLam ?? optimum());
draw(showScene);
