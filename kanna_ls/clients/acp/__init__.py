"""`kanna-ls acp`: an agent of the Agent Client Protocol, and a client of the host."""

import pydantic

# The package `acp` has hundreds of models. Building each only when it is used halves the start.
pydantic.BaseModel.model_config["defer_build"] = True
