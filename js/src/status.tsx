import { useContext } from "preact/hooks";
import { Session } from "./context";
import type { Status } from "./types";

/** Progress, each finished step's figure, Cancel, Undo, and the message about a refused edit. */
export function StatusBar({ status }: { status: Status }) {
  const { send } = useContext(Session);
  const total = Math.max(status.total, 1);
  const button = (type: "run" | "cancel" | "undo" | "redo", label: string, enabled = true) => (
    <button type="button" aria-disabled={!enabled} onClick={() => enabled && send({ type })}>
      {label}
    </button>
  );
  return (
    <>
      {status.message && (
        <div class="sw-note sw-refusal" role="alert">
          <span>{status.message}</span>
          <button type="button" onClick={() => send({ type: "dismiss" })}>
            Dismiss
          </button>
        </div>
      )}
      <div class="sw-status" data-running={status.running}>
        <div
          class="sw-progress"
          role="progressbar"
          aria-label="Progress"
          aria-valuemin={0}
          aria-valuemax={total}
          aria-valuenow={status.done}
          aria-valuetext={status.label}
        >
          <div style={{ width: `${(100 * status.done) / total}%` }} />
        </div>
        <span class="sw-status-label">{status.label}</span>
        <span class="sw-marks">
          {status.marks.map((mark, index) => (
            <span key={index} title={`Step ${index + 1}`}>
              {mark}
            </span>
          ))}
        </span>
        <span class="sw-actions">
          {status.running && status.blocking && (
            <span class="sw-muted">Interrupt the kernel to stop</span>
          )}
          {status.running && !status.blocking && button("cancel", "Cancel")}
          {status.stopped && button("run", "Run")}
          {button("undo", "Undo", status.undo)}
          {button("redo", "Redo", status.redo)}
        </span>
      </div>
    </>
  );
}
