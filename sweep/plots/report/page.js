// Connects the controls to the charts. Every number was computed in Python.
const byId = (id) => document.getElementById(id);
const data = JSON.parse(byId("data").textContent);
const charts = JSON.parse(byId("charts").textContent);
const slider = byId("lam");
const MARKS = ["", "!", "?", "–"]; // on the map, for each of its flags
const ERRORS_ONLY = 1; // Vega warns of every chart whose data have not come yet.

const capitalized = (words) => words[0].toUpperCase() + words.slice(1);
const explained = (shown) =>
  data.meanings
    .filter(([word]) => shown.includes(word))
    .map(([word, meaning]) => `“${capitalized(word)}” means that ${meaning}.`)
    .join(" ");

const colour = (name) => getComputedStyle(document.documentElement).getPropertyValue(name);
const text = (value) => {
  const rounded = Number(value.toPrecision(4));
  return rounded && (Math.abs(rounded) < 1e-4 || Math.abs(rounded) >= 1e7) ? rounded.toExponential() : String(rounded);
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
const rivalsView = await embed(byId("rivals"), "rivals");
const surfaceView = await embed(byId("surface"), "surface");

const selectOf = (axis) => [...document.querySelectorAll("#pickers select")].find(({ name }) => name === axis);

// The place of the current choices in a row-major array over these pickers.
const flatIndex = (pickers, instead = {}) =>
  pickers.reduce((index, { axis, labels }) => index * labels.length + (instead[axis] ?? selectOf(axis).selectedIndex), 0);
const scene = () => data.scenes[flatIndex(data.pickers)];
const setting = () => flatIndex(data.pickers.filter(({ isRival }) => !isRival));

function points({ frame: [low, high] }, xs, heights) {
  return heights.map((height, i) => ({ x: xs[i], y: low + (height / 1000) * (high - low) }));
}

function cells(curve, lams) {
  return lams.flatMap((lam, stop) => {
    const y = curve.states[stop] ? null : curve.eout[stop];
    const reach = data.errorsInBand * curve.se[stop];
    const [low, high] = y === null ? [null, null] : [y - reach, y + reach];
    return curve.states[stop].startsWith("not swept") ? [] : [{ model: curve.model, stop, lam, x: position(lam), y, low, high }];
  });
}

// Draws curves, each given with its λ, and returns the top of the chart.
async function showCurves(view, curves) {
  const each = curves.map(([curve, lams]) => cells(curve, lams));
  const best = curves
    .filter(([{ best }]) => best[0] !== null)
    .map(([{ model, best }]) => ({ model, x: position(best[0]), y: best[1] }));
  const heights = each.flat().map(({ y }) => y).filter((y) => y !== null);
  const [low, high] = heights.length ? [Math.min(...heights), Math.max(...heights)] : [0, 1];
  // Show the valleys and the underfitting side, however high the overfitting side climbs.
  const worstBest = Math.max(low, ...best.map(({ y }) => y));
  const closeUp = worstBest + Math.max(3 * (worstBest - low), 0.1 * low) || high;
  const top = Math.min(high, view === eoutView ? Math.max(2 * worstBest, heights.at(-1) ?? 1) : closeUp);
  const margin = 0.08 * (top - low) || 0.1 * top || 1;
  const alone = ({ lam }) => lam === 0 || each[0].length < 3;
  const datasets = { curves: each.flat().filter((cell) => !alone(cell)), dots: each.flat().filter(alone), best };
  view.signal("lines", curves.map(([{ model }]) => model));
  await update(view, datasets, [low - margin, top + margin]);
  return top + margin;
}

let chartTop = Infinity;

async function showScene() {
  const { models, panels, curves, lam, focus } = scene();
  byId("answer").textContent = data.answers[setting()];
  byId("no-code").hidden = panels.length > 0;
  byId("panels").style.display = panels.length ? "" : "none";
  byId("fits").classList.toggle("alone", panels.length === 1);
  byId("weights").hidden = !panels.some(({ weights }) => weights);
  const dearest = Math.max(...panels.flatMap((p) => p.ein.map((ein, i) => ein + p.penalty[i])));
  for (const [i, panel] of panels.entries()) {
    const datasets = {
      points: points(panel, panel.points.x, panel.points.y),
      heldOut: points(panel, panel.heldOut.x, panel.heldOut.y),
      target: points(panel, panel.target.x, panel.target.y),
    };
    figures[i].element.querySelector("h3 span").textContent = capitalized(models[i].name);
    figures[i].element.classList.toggle("focus", models[i].name === focus);
    await update(figures[i].fit, datasets, panel.frame);
    await update(figures[i].cost, {}, [0, dearest || 1]);
  }
  chartTop = await showCurves(eoutView, curves.map((curve) => [curve, lam]));
  if (data.rivals.length) await showRivals();
  showTable();
  await showSurface();
  await showLam();
}

function showRivals() {
  const { curves, lam } = data.rivals[setting()];
  return showCurves(rivalsView, curves.map((curve) => [curve, lam]));
}

function showTable() {
  const rows = [...document.querySelectorAll("tbody tr")];
  for (const row of rows) {
    row.hidden = !byId("every-row").checked && Number(row.dataset.setting) !== setting();
    const isPicked = ([axis, label]) => selectOf(axis).selectedOptions[0].textContent === label;
    const isCurrent = Number(row.dataset.setting) === setting() && JSON.parse(row.dataset.labels).every(isPicked);
    row.classList.toggle("current", isCurrent);
  }
  const shown = rows.filter(({ hidden }) => !hidden).map(({ textContent }) => textContent);
  byId("table-words").textContent = explained(shown.join(" "));
}

function showSurface() {
  const { axes: [across, up], others, lam, flags, flagged } = data.surface;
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
    text: (roomy && cell.flag < 3 ? `${text(+cell.lam.toPrecision(3))} ` : "") + MARKS[cell.flag],
    ink: cell.flag < 2 && Math.sqrt(cell.lam) <= light ? "white" : "black",
  }));
  const held = [...pickers.map(({ axis, symbol }) => `${symbol} = ${selectOf(axis).value}`), ...data.surface.held];
  byId("surface-held").textContent = held.length ? `At ${held.join(", ")}.` : "";
  const marks = flagged.flatMap((words, flag) => (flag && all.some((cell) => cell.flag === flag) ? `“${MARKS[flag]}”: ${words}.` : []));
  byId("surface-words").textContent = marks.join(" ");
  return update(surfaceView, { cells: sound, blank: all.filter(({ flag }) => flag >= 2), texts });
}

function made(tag, content = "", className = "") {
  return Object.assign(document.createElement(tag), { textContent: content, className });
}

function reading(curve, stop) {
  const [eout, state] = [curve.eout[stop], curve.states[stop]];
  const doubt = eout === null ? "" : state ? ", unreliable" : ` ± ${text(curve.se[stop])}`;
  const above = !state && eout > chartTop ? " (above the chart)" : "";
  const best = curve.best[0] === null ? "" : `; least at λ = ${text(curve.best[0])}`;
  const item = made("li", `${curve.model}: `);
  item.append(made("b", eout === null ? state : text(eout)), doubt, above, best);
  return item;
}

function showWeights({ names, fitted, coefficients, more }, stop) {
  const largest = Math.max(...fitted.flat().map(Math.abs)) || 1;
  const rows = names.map((name, i) => {
    const [row, track, bar] = [made("div", "", "weight"), made("span", "", "track"), made("i")];
    const share = (50 * fitted[stop][i]) / largest;
    Object.assign(bar.style, { left: `${50 + Math.min(share, 0)}%`, width: `${Math.abs(share)}%` });
    track.append(bar);
    row.classList.toggle("zero", !fitted[stop][i]);
    row.append(made("span", name), track, made("b", text(coefficients[stop][i] ?? 0)));
    return row;
  });
  byId("weight-rows").replaceChildren(...rows);
  byId("weights-model").textContent = `${selectOf("regularizer").value} at ${scene().focus}`;
  byId("weights-note").textContent = more ? ` ${more} smaller terms are not shown.` : "";
}

async function showLam() {
  const place = slider.valueAsNumber;
  const { panels, curves, budget, lam: lams } = scene();
  const lam = lams[place];
  const isBudget = budget?.stop === place;
  const [name, value] = isBudget ? ["budget", text(budget.value)] : ["λ", text(lam)];
  byId("lam-name").textContent = name;
  byId("lam-value").textContent = value;
  slider.setAttribute("aria-valuetext", `${name} = ${value}`);
  const noError = made("li", "No λ amounts to this budget, so the search gives no error for it.");
  byId("readings").replaceChildren(...(isBudget ? [noError] : curves.map((curve) => reading(curve, place))));
  byId("reading-words").textContent = explained(byId("readings").textContent);
  for (const { weights } of panels) if (weights) showWeights(weights, place);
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
  const here = isBudget ? [] : curves.flatMap((curve) => cells(curve, lams)).filter(({ stop }) => stop === place);
  const marker = here.filter(({ y }) => y !== null && y <= chartTop);
  const above = here.filter(({ y }) => y > chartTop).map((cell) => ({ ...cell, y: chartTop }));
  await update(eoutView, { marker, above, rule: isBudget ? [] : [{ x: position(lam) }] });
}

function moveTo(stop) {
  slider.max = scene().lam.length - 1;
  slider.value = stop;
}

function nearestStop(lam) {
  const distances = scene().lam.map((value) => Math.abs(position(value) - position(lam)));
  return distances.lastIndexOf(Math.min(...distances));
}

function writeAddress() {
  const { lam, budget } = scene();
  const choices = data.pickers.filter(({ labels }) => labels.length > 1).map(({ axis }) => [axis, selectOf(axis).value]);
  const strength = budget?.stop === slider.valueAsNumber ? "budget" : lam[slider.valueAsNumber];
  history.replaceState(null, "", `#${new URLSearchParams([...choices, ["lam", strength]])}`);
}

function readAddress() {
  const given = new URLSearchParams(location.hash.slice(1));
  for (const { axis, labels, start } of data.pickers) {
    selectOf(axis).selectedIndex = labels.includes(given.get(axis)) ? labels.indexOf(given.get(axis)) : start;
  }
  const lam = Number.parseFloat(given.get("lam"));
  moveTo(lam >= 0 && lam < Infinity ? nearestStop(lam) : scene().start);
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

let shownScene;
function changeScene() {
  // A slider at the optimum follows it to the new one. Elsewhere it keeps its λ.
  const { start, optimum, lam } = shownScene;
  const stop = slider.valueAsNumber;
  moveTo(stop === start || stop === optimum ? scene().start : nearestStop(lam[stop]));
  shownScene = scene();
  writeAddress();
  draw(showScene);
}

function open() {
  readAddress();
  shownScene = scene();
  draw(showScene);
}

slider.addEventListener("input", () => draw(showLam));
slider.addEventListener("change", writeAddress);
byId("pickers").addEventListener("change", changeScene);
byId("every-row").addEventListener("change", showTable);
byId("to-optimum").addEventListener("click", () => {
  moveTo(scene().optimum);
  writeAddress();
  draw(showLam);
});
addEventListener("hashchange", open);
open();
