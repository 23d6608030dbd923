import { useContext, useLayoutEffect, useState } from "preact/hooks";
import { Session } from "./context";
import { Margins } from "./margins";
import { Popover } from "./popover";
import type { Control } from "./types";

type Props<T extends Control["type"]> = { control: Extract<Control, { type: T }> };

const FILTER_FROM = 12;

/** A value that follows the user at once, and Python whenever it sends the control again. */
function useDraft<T extends Control>(control: T) {
  const [draft, setDraft] = useState<T["value"]>(control.value);
  useLayoutEffect(() => setDraft(control.value), [control]);
  return [draft, setDraft] as const;
}

function Select({ control }: Props<"select">) {
  const { send } = useContext(Session);
  return (
    <label class="sw-control" title={control.help}>
      <span>{control.label}</span>
      <select
        aria-label={control.label}
        value={control.value ?? ""}
        data-unset={control.value === null}
        onChange={(event) =>
          send({ type: "set", name: control.name, value: event.currentTarget.value })
        }
      >
        {control.value === null && (
          <option value="" disabled>
            choose…
          </option>
        )}
        {control.options.map((option) => (
          <option key={option} value={option}>
            {option}
          </option>
        ))}
      </select>
    </label>
  );
}

function NumberField({ control }: Props<"number">) {
  const { send } = useContext(Session);
  const [value, setValue] = useDraft(control);
  const commit = () => value !== control.value && send({ type: "set", name: control.name, value });
  return (
    <label class="sw-control" title={control.help}>
      <span>{control.label}</span>
      <input
        type="number"
        step="any"
        value={value}
        onInput={(event) => setValue(event.currentTarget.value)}
        onChange={commit}
        // JupyterLab swallows the change event that Enter would cause.
        onKeyDown={(event) => event.key === "Enter" && commit()}
      />
    </label>
  );
}

function Multi({ control }: Props<"multi">) {
  const { send } = useContext(Session);
  const [anchor, setAnchor] = useState<HTMLElement | null>(null);
  const [filter, setFilter] = useState("");
  const [chosen, setChosen] = useDraft(control);
  const summary = chosen.join(", ") || "none";

  function set(value: string[]) {
    setChosen(value);
    send({ type: "set", name: control.name, value });
  }

  return (
    <div class="sw-control" title={control.help}>
      <span aria-hidden="true">{control.label}</span>
      <button
        type="button"
        class="sw-multi"
        aria-label={`${control.label}: ${summary}`}
        aria-haspopup="dialog"
        aria-expanded={anchor !== null}
        onClick={(event) => setAnchor(event.currentTarget)}
      >
        {summary}
      </button>
      {anchor && (
        <Popover anchor={anchor} label={control.label} onClose={() => setAnchor(null)}>
          {control.options.length >= FILTER_FROM && (
            <input
              type="search"
              aria-label="Filter"
              placeholder="Filter"
              value={filter}
              onInput={(event) => setFilter(event.currentTarget.value)}
            />
          )}
          {control.options
            .filter((option) => option.toLowerCase().includes(filter.toLowerCase()))
            .map((option) => (
              <div key={option} class="sw-option">
                <label>
                  <input
                    type="checkbox"
                    checked={chosen.includes(option)}
                    onChange={({ currentTarget: { checked } }) =>
                      set(checked ? [...chosen, option] : chosen.filter((old) => old !== option))
                    }
                  />
                  <span>{option}</span>
                </label>
                <button type="button" aria-label={`Only ${option}`} onClick={() => set([option])}>
                  only
                </button>
              </div>
            ))}
        </Popover>
      )}
    </div>
  );
}

interface RangeProps {
  label: string;
  options: string[];
  index: number;
  onInput: (index: number) => void;
  onRelease?: (index: number) => void;
}

export function Range({ label, options, index, onInput, onRelease }: RangeProps) {
  return (
    <label class="sw-control sw-range">
      <span>
        {label} <b>{options[index]}</b>
      </span>
      <input
        type="range"
        aria-label={label}
        aria-valuetext={options[index]}
        min={0}
        max={options.length - 1}
        value={index}
        onInput={(event) => onInput(event.currentTarget.valueAsNumber)}
        onChange={(event) => onRelease?.(event.currentTarget.valueAsNumber)}
      />
    </label>
  );
}

function Slider({ control }: Props<"slider">) {
  const { send } = useContext(Session);
  const [value, setValue] = useDraft(control);
  const at = (index: number) => control.options[index] as string;
  return (
    <div title={control.help}>
      <Range
        label={control.label}
        options={control.options}
        index={control.options.indexOf(value)}
        onInput={(index) => setValue(at(index))}
        onRelease={(index) => send({ type: "set", name: control.name, value: at(index) })}
      />
    </div>
  );
}

function Field({ control }: Props<"select" | "multi" | "number" | "slider">) {
  if (!useContext(Session).live) {
    return (
      <div class="sw-control">
        <span>{control.label}</span>
        <b>{[control.value ?? []].flat().join(", ") || "none"}</b>
      </div>
    );
  }
  if (control.type === "select") return <Select control={control} />;
  if (control.type === "multi") return <Multi control={control} />;
  if (control.type === "number") return <NumberField control={control} />;
  return <Slider control={control} />;
}

export function Controls({ controls }: { controls: Control[] }) {
  const [expanded, setExpanded] = useState(false);
  const fields = (secondary: boolean) =>
    controls
      .filter((control) => control.type !== "margins")
      .filter((control) => control.secondary === secondary)
      .map((control) => <Field key={control.name} control={control} />);
  return (
    <>
      <div class="sw-controls">
        {fields(false)}
        {controls.some((control) => control.secondary) && (
          <button
            type="button"
            class="sw-more"
            aria-expanded={expanded}
            onClick={() => setExpanded(!expanded)}
          >
            Options
          </button>
        )}
      </div>
      {expanded && <div class="sw-controls sw-secondary">{fields(true)}</div>}
      {controls.map(
        (control) => control.type === "margins" && <Margins key={control.name} control={control} />,
      )}
    </>
  );
}
