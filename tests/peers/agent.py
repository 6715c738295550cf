"""An A2A 1.0 agent on the official SDK. It accepts anything, and records each POST in a file.

The text of a message says which state its task ends in. Prints its port once it listens.
"""

import socket
import sys

import uvicorn
from a2a.helpers import get_message_text, new_task_from_user_message, new_text_message
from a2a.server.agent_execution import AgentExecutor
from a2a.server.request_handlers import DefaultRequestHandler
from a2a.server.routes import create_agent_card_routes, create_jsonrpc_routes
from a2a.server.tasks import InMemoryTaskStore, TaskUpdater
from a2a.types import AgentCapabilities, AgentCard, AgentInterface, AgentSkill, Part
from starlette.applications import Starlette


class Records(AgentExecutor):
    async def execute(self, context, event_queue):
        text = get_message_text(context.message)
        if text == "reply":
            await event_queue.enqueue_event(new_text_message("A direct reply"))
            return
        if not context.current_task:
            await event_queue.enqueue_event(new_task_from_user_message(context.message))
        task = TaskUpdater(event_queue, context.task_id, context.context_id)
        endings = {"fail": task.failed, "reject": task.reject, "ask": task.requires_input}
        if text in endings:
            await endings[text](task.new_agent_message([Part(text=f"I chose to {text}")]))
            return
        data = [part for part in context.message.parts if part.HasField("data")]
        await task.add_artifact([Part(text=f"Filed: {text}"), *data])
        await task.complete()

    async def cancel(self, context, event_queue):
        await TaskUpdater(event_queue, context.task_id, context.context_id).cancel()


def recording(app, path):
    async def wrapped(scope, receive, send):
        body = bytearray()

        async def record():
            message = await receive()
            body.extend(message.get("body", b""))
            if message["type"] == "http.request" and not message.get("more_body"):
                with open(path, "ab") as file:
                    file.write(body + b"\n")
            return message

        await app(scope, record if scope.get("method") == "POST" else receive, send)

    return wrapped


listener = socket.create_server(("127.0.0.1", 0))
port = listener.getsockname()[1]
card = AgentCard(
    name="Records",
    description="Keeps records.",
    version="1",
    supported_interfaces=[
        AgentInterface(
            url=f"http://127.0.0.1:{port}/rpc", protocol_binding="JSONRPC", protocol_version="1.0"
        )
    ],
    capabilities=AgentCapabilities(),
    default_input_modes=["text/plain"],
    default_output_modes=["text/plain"],
    skills=[AgentSkill(id="file", name="File a record", description="Files one.", tags=["write"])],
)
handler = DefaultRequestHandler(Records(), InMemoryTaskStore(), card)
routes = [*create_agent_card_routes(card), *create_jsonrpc_routes(handler, "/rpc")]
print(port, flush=True)
config = uvicorn.Config(recording(Starlette(routes=routes), sys.argv[1]), log_level="error")
uvicorn.Server(config).run(sockets=[listener])
