/** What a page says while it has no server. */

import type { Status } from "../../shared/bridge";
import { tell } from "../host";
import { CopyButton, Icon } from "./basics";

const INSTALL = "scripts/install doctor";

export function Offline({ status: { state, detail } }: { status: Status }) {
  if (state === "connected") return null;
  if (state === "connecting") {
    return (
      <div class="banner connecting" role="status">
        <Icon name="loading" /> Connecting to kanna-ls…
      </div>
    );
  }
  if (state === "stopped") {
    return (
      <div class="banner" role="status">
        <Icon name="debug-disconnect" />
        <span class="grow">kanna-ls is stopped, so no job fires.</span>
        <button class="primary" onClick={() => tell("connect")}>
          Start
        </button>
      </div>
    );
  }
  return (
    <section class="card offline" role="alert">
      <header>
        <Icon name="warning" />
        <strong class="grow">
          {state === "missing" ? "kanna-ls was not found" : "kanna-ls could not start"}
        </strong>
      </header>
      {state === "missing" ? (
        <>
          <p>
            There is no program <code>{detail}</code>. To install it, run this in your clone of
            kanna-ls:
          </p>
          <div class="line">
            <code class="grow">{INSTALL}</code>
            <CopyButton text={INSTALL} />
          </div>
          <p>If you have it somewhere else, set its path.</p>
        </>
      ) : (
        <p class="plain">{detail}</p>
      )}
      <div class="actions">
        <button class="primary" onClick={() => tell("connect")}>
          Try Again
        </button>
        <button class="secondary" onClick={() => tell("openSettings")}>
          Set the Path
        </button>
        {state === "failed" && (
          <button class="secondary" onClick={() => tell("showLog")}>
            Show Log
          </button>
        )}
      </div>
    </section>
  );
}
