"use strict";
// Decides one row as `predict` does. pages/calculator.py describes the model that this reads.
// A value is a number, a date in days, a category's code, UNKNOWN, or null where it is missing.

const UNKNOWN = "unknown";
const DAY = 86400000;
const GROUPED = /^[-+]?[1-9]\d{0,2}(,\d{3})+(\.\d*)?$/;

// The value of a field's text, or undefined if that is not one.
function parsed(column, text) {
  text = text.trim().replace("−", "-");
  if (text === "") return null;
  if (column.kind === "category") return text === UNKNOWN ? UNKNOWN : Number(text);
  if (column.kind === "date") {
    const days = Date.parse(`${text.padStart(10, "0")}T00:00Z`) / DAY;
    return Number.isNaN(days) ? undefined : days;
  }
  const word = column.words?.findIndex((own) => own.toLowerCase() === text.toLowerCase());
  if (word >= 0) return word;
  // As on the page, a comma before three digits separates thousands. Any other is a decimal mark.
  text = GROUPED.test(text) ? text.replaceAll(",", "") : text.replace(",", ".");
  if (/^[-+]?inf$/.test(text)) return text[0] === "-" ? -Infinity : Infinity;
  return /^[-+]?(\d+\.?\d*|\.\d+)(e[-+]?\d+)?$/i.test(text) ? Number(text) : undefined;
}

// A cut lies just above its threshold, or else just below it.
function isOver(value, [threshold, isAbove]) {
  return isAbove ? value > threshold : value >= threshold;
}

function isIn(region, value) {
  if (value === null) return region.missing;
  if (value === UNKNOWN) return region.unknown;
  if (region.codes) return region.codes.includes(value);
  if (region.lower && !isOver(value, region.lower)) return false;
  return !(region.upper && isOver(value, region.upper));
}

function matches(rule, values) {
  return rule.regions.every((region) => isIn(region, values[region.column]));
}

// Each of these gives the answer, the steps that lead to it, and the marks to light up.

function decideByList(model, values) {
  const index = model.rules.findIndex((rule) => matches(rule, values));
  const rule = model.rules[index];
  return { ...rule.answer, steps: [rule.text], marks: [`rule-${index}`] };
}

function decideByCard(model, values) {
  const knockout = model.knockouts?.find((rule) => matches(rule, values));
  if (knockout) return { ...knockout.answer, steps: [knockout.text], marks: [] };
  const result = { total: model.base, steps: model.base ? [`Base value: ${rounded(model.base, 15)}`] : [], marks: [] };
  model.lines.forEach((line, index) => {
    if (!matches(line, values)) return;
    let added = line.points;
    for (const [column, low, high, ifMissing] of line.slopes) {
      added *= Math.min(Math.max(values[column] ?? ifMissing, low), high) - low;
    }
    result.total += added;
    result.steps.push(line.slopes.length ? `${line.text}: ${rounded(added, 10)}` : line.text);
    result.marks.push(`line-${index}`);
  });
  if (!model.totals) return { ...amountOf(model, result.total), ...result };
  const answer = model.totals[result.total];
  result.steps.push(`Total: ${result.total}.${model.ending}`);
  result.marks.push(answer.mark);
  return { ...answer, ...result };
}

// To so many significant digits, but with all the whole ones.
function rounded(number, digits) {
  const isLong = Math.abs(number) >= 10 ** (digits - 1);
  const shown = isLong ? Math.round(number) : Number(number.toPrecision(digits));
  return Math.abs(shown) < 10000 ? String(shown) : shown.toLocaleString("en", { maximumFractionDigits: 10 });
}

function amountOf({ ranges, digits }, total) {
  const answer = { decision: rounded(total, digits), output: total };
  if (!ranges.length) return answer;
  const upper = ranges.find((range) => range[0] >= total) ?? ranges.at(-1);
  const lower = ranges.findLast((range) => range[0] <= total) ?? ranges[0];
  const share = lower === upper ? 0 : (total - lower[0]) / (upper[0] - lower[0]);
  const end = (at) => rounded(total + lower[at] + share * (upper[at] - lower[at]), digits);
  return { ...answer, risk: `95% of new outcomes lie from ${end(1)} to ${end(2)}.` };
}

function decideByTree(model, values) {
  const waiting = [[0, 1]];
  const leaves = [];
  const steps = [];
  const marks = [];
  let isShared = false;
  while (waiting.length) {
    const [index, share] = waiting.pop();
    const node = model.nodes[index];
    marks.push(`node-${index}`);
    if (index > 0 && !isShared) steps.push(node.text);
    if (node.answer) {
      leaves.push([node, share]);
      continue;
    }
    // A value that no branch takes is missing, and is shared among all of them.
    const taken = node.children.find((child) => matches(model.nodes[child], values));
    if (taken !== undefined) {
      waiting.push([taken, share]);
      continue;
    }
    isShared = true;
    for (const child of node.children) {
      const weight = model.nodes[child].weight;
      if (weight > 0) waiting.push([child, (share * weight) / node.weight]);
    }
  }
  if (!isShared) return { ...leaves[0][0].answer, steps, marks: [...marks, leaves[0][0].mark] };
  steps.push(`A value is missing, so the answer blends ${leaves.length} leaves.`);
  return { ...blended(model, leaves), steps, marks };
}

// The sums run in the order of routing.py's `blend`, so that even a tie comes out the same.
function meanOf(leaves, field) {
  const sums = leaves[0][0][field].map(() => 0);
  for (const [leaf, share] of leaves) leaf[field].forEach((own, at) => (sums[at] += share * own));
  return sums;
}

function blended(model, leaves) {
  const outputs = meanOf(leaves, "outputs");
  if (!model.classes.length) {
    return { decision: String(Number(outputs[0].toPrecision(model.digits))), output: outputs[0] };
  }
  const shares = meanOf(leaves, "deciding");
  const decided = shares.indexOf(Math.max(...shares));
  const code = model.event ?? decided;
  const risk = `${model.riskNames[code]}: ${(100 * outputs[code]).toFixed(1)}%`;
  return { decision: model.classes[decided], risk, output: outputs[code] };
}

const DECIDERS = { list: decideByList, card: decideByCard, tree: decideByTree };
