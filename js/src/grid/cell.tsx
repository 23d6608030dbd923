import { useContext } from "preact/hooks";
import { Session } from "../context";
import type { Cell } from "../types";

const MEANING = {
  target: "target",
  shared: "shared with the target",
  free: "not assumed shared",
  unobserved: "not observed",
  empty: "empty block",
};
const FACE = {
  target: "target",
  shared: "✓ shared",
  free: "∗",
  unobserved: "not observed",
  empty: "",
};

interface Props {
  cell: Cell;
  population: string;
  block: string;
  column: number;
  isTabStop: boolean;
  onFocus: () => void;
}

export function GridCell({ cell, population, block, column, isTabStop, onFocus }: Props) {
  const { send } = useContext(Session);
  const editable = cell.state === "shared" || cell.state === "free";
  const meaning = [MEANING[cell.state], cell.why].filter(Boolean).join("; ");
  // Voice control needs the words on the cell; the title then gives the reason in full.
  const state = cell.state === "shared" ? "shared" : MEANING[cell.state];
  const spoken = cell.remark ? `${state}, ${cell.remark}` : meaning;
  const toggle = () => editable && send({ type: "toggle", population, block });

  function onKey(event: KeyboardEvent) {
    if (event.key !== " " && event.key !== "Enter") return;
    event.preventDefault();
    toggle();
  }

  return (
    <div
      class="sw-cell"
      role="gridcell"
      aria-label={`${population}, ${block}: ${spoken}`}
      aria-selected={cell.state === "shared" || cell.state === "target"}
      aria-readonly={!editable}
      title={meaning}
      tabIndex={isTabStop ? 0 : -1}
      data-state={cell.state}
      data-colour={column % 6}
      data-flagged={cell.flagged}
      onFocus={onFocus}
      onClick={toggle}
      onKeyDown={onKey}
    >
      <span>{FACE[cell.state]}</span> {cell.remark && <small>{cell.remark}</small>}
    </div>
  );
}
