import { useContext, useLayoutEffect, useRef, useState } from "preact/hooks";
import { Session } from "./context";
import type { Control, Margin } from "./types";

// A level at 100% would leave the others no proportions to come back to.
const MOST = 0.995;

/** One share set, and the others scaled to make up the rest. */
function rebalanced(shares: number[], index: number, share: number): number[] {
  const rest = 1 - (shares[index] ?? 0);
  return shares.map((old, at) =>
    at === index ? share : (1 - share) * (rest > 0 ? old / rest : 1 / (shares.length - 1)),
  );
}

function Sliders({ name, margin }: { name: string; margin: Margin }) {
  const { send, live, settled } = useContext(Session);
  const [draft, setDraft] = useState<number[] | null>(null);
  const [held, setHeld] = useState(false);
  // One drag is one step of Undo, and always rescales the shares that it began with.
  const gesture = useRef<{ id: number; from: number[] } | null>(null);
  useLayoutEffect(() => {
    if (settled && !held) setDraft(null);
  }, [settled, held]);
  const values = draft ?? margin.values;
  const isMean = margin.labels.length === 0;
  const [low, high] = margin.range ?? [0, 0];
  const step = isMean ? 10 ** Math.floor(Math.log10((high - low || 1) / 100)) : 0.001;
  const text = (value: number) =>
    isMean ? String(Number(value.toPrecision(6))) : (100 * value).toFixed(1);

  function move(index: number, value: number) {
    if (!Number.isFinite(value)) return;
    gesture.current ??= { id: Math.random(), from: values };
    const { id, from } = gesture.current;
    const next = isMean ? [value] : rebalanced(from, index, Math.min(Math.max(value, 0), MOST));
    setDraft(next);
    send({ type: "margin", name, at: margin.at, values: next, gesture: id });
  }

  function release() {
    gesture.current = null;
    setHeld(false);
  }

  function typed(index: number, input: HTMLInputElement) {
    if (input.value === text(values[index] ?? 0)) return;
    move(index, input.valueAsNumber / (isMean ? 1 : 100));
    release();
  }

  return (
    <fieldset class="sw-margin" disabled={!live || (!isMean && values.length < 2)}>
      <legend>{margin.name}</legend>
      {values.map((value, index) => {
        const label = margin.labels[index] ?? "mean";
        const own = margin.own[index];
        return (
          <div key={label}>
            <span title={label}>{label}</span>
            <div
              class="sw-track"
              title={own === undefined ? "" : `In the source: ${text(own)}${isMean ? "" : "%"}`}
            >
              {own !== undefined && <i style={{ "--at": (own - low) / (high - low || 1) }} />}
              <input
                type="range"
                aria-label={`${margin.name}: ${label}`}
                aria-valuetext={isMean ? text(value) : `${text(value)}%`}
                min={Math.floor(low / step) * step}
                max={Math.ceil(high / step) * step}
                step={step}
                value={value}
                onPointerDown={() => setHeld(true)}
                onPointerUp={release}
                onPointerCancel={release}
                onInput={(event) => move(index, event.currentTarget.valueAsNumber)}
                onChange={release}
              />
            </div>
            <input
              type="number"
              step="any"
              aria-label={`${margin.name}: ${label}, ${isMean ? "value" : "percent"}`}
              // Keyed, so that a repaint leaves what is being typed alone.
              key={text(value)}
              defaultValue={text(value)}
              onChange={(event) => typed(index, event.currentTarget)}
              onKeyDown={(event) => event.key === "Enter" && event.currentTarget.blur()}
            />
            <span aria-hidden="true">{isMean ? "" : "%"}</span>
          </div>
        );
      })}
    </fieldset>
  );
}

export function Margins({ control }: { control: Extract<Control, { type: "margins" }> }) {
  const { send, live } = useContext(Session);
  return (
    <details class="sw-margins" open>
      <summary>{control.label}</summary>
      <div>
        {control.value.map((margin) => (
          <Sliders key={margin.at} name={control.name} margin={margin} />
        ))}
      </div>
      {live && (
        <p class="sw-actions">
          <span class="sw-muted">{control.help}</span>
          <button type="button" onClick={() => send({ type: "margin", name: control.name })}>
            As published
          </button>
        </p>
      )}
    </details>
  );
}
