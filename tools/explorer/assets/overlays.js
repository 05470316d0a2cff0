// What a run's report says of each operator, and the figure that the graph shows of that.
import * as format from "./format.js";

/** Relative errors are shaded on a log scale, from float32's rounding to what is plainly wrong. */
const ERRORS = [1e-8, 1e-2];

/** A report, with its steps by operator. */
export class Findings {
  constructor(report) {
    this.report = report;
    this.regions = report.steps.filter((each) => each.kind !== "transfer");
    this.steps = new Map(this.regions.flatMap((step) => step.operators.map((id) => [id, step])));
    this.deviations = report.deviations && new Map(report.deviations.map((each) => [each.value, each]));
  }

  stepOf(operator) {
    return this.steps.get(operator.id);
  }

  /** The steps that start among `operators`. A region is timed whole, so it counts with its first. */
  stepsLedBy(operators) {
    return operators.filter((each) => this.stepOf(each)?.operators[0] === each.id).map((each) => this.stepOf(each));
  }

  /** Those of its results that are written to memory, and not only passed on within a kernel. */
  storedBy(operator) {
    return operator.outputs.filter((each) => this.stepOf(operator)?.outputs.includes(each.root));
  }

  deviationsOf(operator) {
    return operator.outputs.map((each) => this.deviations?.get(each.root)).filter(Boolean);
  }
}

/** A sum of times is only as good as the worst of them. */
export function sourceOf(steps) {
  return ["predicted", "emulated", "cached", "measured"].find((word) => steps.some((each) => each.source === word));
}

function timeOf(operators, findings) {
  if (!findings) return null;
  const steps = findings.stepsLedBy(operators);
  if (steps.length === 0) return { amount: findings.stepOf(operators[0])?.seconds ?? 0, note: "timed with region" };
  const amount = format.sum(steps.map((each) => each.seconds));
  return { amount, text: format.seconds(amount), note: sourceOf(steps) };
}

function memoryOf(operators, findings) {
  const weights = new Set(operators.flatMap((each) => each.inputs.filter((value) => value.isWeight)));
  const results = operators.flatMap((each) => (findings ? findings.storedBy(each) : each.outputs));
  const amount = format.sum([...weights, ...results].map((each) => each.bytes));
  const note = [weights.size > 0 && "weights", results.length > 0 && "result"].filter(Boolean).join(" + ");
  return { amount, text: format.bytes(amount), note: note || "not stored" };
}

function errorOf(operators, findings) {
  if (!findings?.deviations) return null;
  const found = operators.flatMap((each) => findings.deviationsOf(each));
  if (found.length === 0) return { amount: 0, note: "not compared" };
  const amount = format.largest(found.map((each) => each.relative ?? Infinity));
  const isFault = found.some((each) => each.fault);
  return { amount, text: format.error(amount), note: isFault ? "out of tolerance" : "in tolerance", isFault };
}

const inProportion = (amount, most) => (most > 0 ? amount / most : 0);

function onLogScale(amount) {
  const [low, high] = ERRORS;
  return Math.min(Math.max(Math.log(amount / low) / Math.log(high / low), 0), 1);
}

// `read` gives an `amount`, a `text` and a `note` for some operators, or null if nothing is known.
// `heat` is from 0 to 1, and `ends` names those two.
export const OVERLAYS = {
  time: { label: "Time", read: timeOf, heat: inProportion, ends: (most) => ["0", format.seconds(most)] },
  memory: { label: "Memory", read: memoryOf, heat: inProportion, ends: (most) => ["0", format.bytes(most)] },
  error: { label: "Error", read: errorOf, heat: onLogScale, ends: () => ERRORS.map((each) => each.toExponential(0)) },
};
