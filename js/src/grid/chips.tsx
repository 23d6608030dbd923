import { useContext, useState } from "preact/hooks";
import { Session } from "../context";
import { focusSibling, stepInRow } from "../keys";
import { Popover } from "../popover";
import type { Chip } from "../types";
import { draggable } from "./drag";
import { Refocus } from "./focus";

interface Props {
  chips: Chip[];
  /** The block that holds these chips; null for the unused columns. */
  home: string | null;
  blocks: string[];
}

/** The columns of one block. One tab stop; arrows walk, Shift with an arrow moves the column. */
export function Chips({ chips, home, blocks }: Props) {
  const { send, live } = useContext(Session);
  const refocus = useContext(Refocus);
  const [stop, setStop] = useState(0);
  const [menu, setMenu] = useState<{ anchor: HTMLElement; column: string } | null>(null);
  const places = [...blocks, null];

  function move(column: string, block: string | null) {
    setMenu(null);
    refocus(`column:${column}`);
    send({ type: "move_column", column, block });
  }

  function onKey(event: KeyboardEvent, chip: Chip, index: number) {
    const next = event.shiftKey
      ? stepInRow(event.key, places.indexOf(home), places.length)
      : stepInRow(event.key, index, chips.length);
    if (next === null) return;
    event.preventDefault();
    if (!event.shiftKey) focusSibling(event, next);
    else if (live && chip.movable) move(chip.name, places[next] ?? null);
  }

  return (
    <div class="sw-chips" role="toolbar" aria-label={`Columns: ${home ?? "unused"}`}>
      {chips.map((chip, index) => {
        const movable = live && chip.movable;
        return (
          <button
            key={chip.name}
            type="button"
            class="sw-chip"
            title={movable ? `${chip.name}: drag, or click to move` : chip.name}
            data-kind={chip.kind}
            data-focus={`column:${chip.name}`}
            aria-haspopup={movable ? "dialog" : undefined}
            aria-disabled={!movable}
            tabIndex={index === Math.min(stop, chips.length - 1) ? 0 : -1}
            onFocus={() => setStop(index)}
            onKeyDown={(event) => onKey(event, chip, index)}
            onClick={({ currentTarget: anchor }) =>
              movable && setMenu({ anchor, column: chip.name })
            }
            {...(movable && draggable({ kind: "column", name: chip.name }))}
          >
            {chip.name}
          </button>
        );
      })}
      {menu && (
        <Popover anchor={menu.anchor} label={`Move ${menu.column}`} onClose={() => setMenu(null)}>
          {places
            .filter((place) => place !== home)
            .map((place) => (
              <button key={place ?? ""} type="button" onClick={() => move(menu.column, place)}>
                {place === null ? "Leave unused" : `Move to ${place}`}
              </button>
            ))}
        </Popover>
      )}
    </div>
  );
}
