/** Provider, model and permissions. */

import { useState } from "preact/hooks";
import type { ChatState } from "../../shared/bridge";
import type { Agent, Model } from "../../shared/model";
import { capital, messageOf } from "../../shared/words";
import { ask, tell } from "../host";
import { type Choice, CHOSEN, Menu } from "./Menu";

const MODELS_IN_MENU = 8;

export function AgentMenus({ state: { agent, providers, chat } }: { state: ChatState }) {
  const [listed, setListed] = useState<{
    of: Agent["provider"];
    models: Model[];
    error?: string;
  }>();
  const known = listed?.of === agent.provider ? listed : undefined;
  const model = known?.models.find((each) => each.id === agent.model)?.name ?? agent.model ?? "";

  const choice = (field: keyof Agent, id: string, label: string, description: string): Choice => {
    const isChosen = (agent[field] ?? "") === id;
    const pick = () => isChosen || tell("choose", { [field]: id });
    return { label, description, icon: isChosen ? CHOSEN : "blank", pick };
  };
  const listModels = () => {
    const of = agent.provider;
    ask("listModels").then(
      (models) => setListed({ of, models }),
      (error: unknown) => setListed({ of, models: [], error: messageOf(error) }),
    );
  };
  // Claude Code lists its default as one more model.
  const named = known?.models.filter((each) => each.id !== "default") ?? [];
  const models = [
    choice("model", "", "Default", named.find((each) => each.isDefault)?.name ?? ""),
    ...named
      .filter(({ id }, index) => index < MODELS_IN_MENU || id === agent.model)
      .map(({ id, name }) =>
        choice("model", id, name, id.toLowerCase() === name.toLowerCase() ? "" : id),
      ),
    {
      label: "Other…",
      icon: known ? "search" : "loading",
      description: known?.error ?? "",
      pick: () => tell("pickModel", named),
    },
  ];
  if (!providers) return null;
  const efforts = providers.providers.find(({ name }) => name === agent.provider)?.efforts ?? [];
  const level = capital(agent.permissions ?? "permissions");
  return (
    <>
      <Menu
        name="Provider"
        value={agent.provider ?? ""}
        choices={providers.providers.map(({ name, missing }) =>
          choice("provider", name, name, missing ?? ""),
        )}
        onOpen={() => tell("listProviders")}
      />
      <Menu name="Model" value={model || "Default"} choices={models} onOpen={listModels} />
      {efforts.length > 0 && (
        <Menu
          name="Effort"
          value={capital(agent.effort ?? "") || "Effort"}
          choices={["", ...efforts].map((id) => choice("effort", id, capital(id) || "Default", ""))}
          onOpen={() => tell("listProviders")}
        />
      )}
      <Menu
        name="Permissions"
        value={
          chat?.activePermissions ? `${capital(chat.activePermissions)}, ${level} next turn` : level
        }
        choices={providers.permissions.map(({ id, description }) =>
          choice("permissions", id, capital(id), capital(description)),
        )}
        onOpen={() => tell("listProviders")}
      />
    </>
  );
}
