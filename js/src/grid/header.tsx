import { useContext, useState } from "preact/hooks";
import { Session } from "../context";
import { Popover } from "../popover";
import type { Command, GridBlock } from "../types";
import { Chips } from "./chips";
import { draggable, dropZone } from "./drag";
import { Refocus } from "./focus";

// Past this many, some may have scrolled out of sight.
const MANY_CHIPS = 12;

const subscript = (number: number) =>
  String(number).replace(/\d/g, (digit) => "₀₁₂₃₄₅₆₇₈₉"[Number(digit)] as string);

/** Z₃ | Z₁, Z₂: what a block's cells say is shared is its law given the earlier blocks. */
function conditional(index: number): string {
  const symbols = Array.from({ length: index + 1 }, (_, k) => `Z${subscript(k + 1)}`);
  const own = symbols.pop() as string;
  if (index === 0) return own;
  return `${own} | ${index > 2 ? `${symbols[0]}…${symbols.at(-1)}` : symbols.join(", ")}`;
}

export const sharedSet = (index: number, names: string[]) =>
  `S${subscript(index + 1)} = {${names.join(", ")}}`;

interface Props {
  block: GridBlock;
  index: number;
  blocks: string[];
}

export function BlockHeader({ block, index, blocks }: Props) {
  const { send, live } = useContext(Session);
  const refocus = useContext(Refocus);
  const [anchor, setAnchor] = useState<HTMLElement | null>(null);
  const { name } = block;
  const caption = block.chips.length > MANY_CHIPS ? `${name} (${block.chips.length})` : name;

  function act(command: Command, focus = name) {
    setAnchor(null);
    refocus(`block:${focus}`);
    send(command);
  }

  function rename(event: KeyboardEvent) {
    if (event.key !== "Enter") return;
    event.preventDefault();
    const wanted = (event.target as HTMLInputElement).value.trim();
    act({ type: "rename_block", block: name, name: wanted }, wanted);
  }

  const item = (label: string, command: Command) => (
    <button type="button" onClick={() => act(command)}>
      {label}
    </button>
  );
  const moveTo = (position: number): Command => ({ type: "move_block", block: name, position });

  return (
    <div
      class="sw-block"
      role="columnheader"
      tabIndex={-1}
      data-colour={index % 6}
      {...dropZone(({ kind, name: dropped }) =>
        send(
          kind === "column"
            ? { type: "move_column", column: dropped, block: name }
            : { type: "move_block", block: dropped, position: index },
        ),
      )}
    >
      <button
        type="button"
        class="sw-block-name"
        title={live ? `${name}: drag to reorder, or click to edit` : name}
        aria-label={`Block ${caption} ${conditional(index)}`}
        aria-haspopup="dialog"
        disabled={!live}
        data-focus={`block:${name}`}
        onClick={(event) => setAnchor(event.currentTarget)}
        {...(live && draggable({ kind: "block", name }))}
      >
        <b>{caption}</b> <span>{conditional(index)}</span>
      </button>
      {block.chips.length > 0 ? (
        <Chips chips={block.chips} home={name} blocks={blocks} />
      ) : (
        <span class="sw-muted">Move a column here</span>
      )}
      {anchor && (
        <Popover anchor={anchor} label={`Edit ${name}`} onClose={() => setAnchor(null)}>
          <input
            type="text"
            aria-label="Block name; Enter renames"
            defaultValue={name}
            onKeyDown={rename}
          />
          {item("Share with every source", { type: "share_all", block: name, shared: true })}
          {item("Share with none", { type: "share_all", block: name, shared: false })}
          {index > 0 && item("Move earlier", moveTo(index - 1))}
          {index < blocks.length - 1 && item("Move later", moveTo(index + 1))}
          {blocks.length > 1 && item("Remove block", { type: "remove_block", block: name })}
        </Popover>
      )}
    </div>
  );
}
