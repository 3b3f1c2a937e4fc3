"""`pinfold`, with no API server: it has no ticket, and the engine creates and cancels its runs."""

from pinfold.api.chat import Message, RunRef
from pinfold.cli import main
from pinfold.client import AsyncPinfold, AsyncRun
from pinfold.client.connection import Connection


async def nonce(_):
    return "nonce"


async def start(client, agent, prompt, conversation, subject):
    path = f"{client._api}/agents/{agent}/runs"
    return client.run((await client.connection.json("POST", path, RunRef, None, Message(prompt, conversation))).run)


async def cancel(run):
    await run._connection.json("POST", run._path("cancel"), RunRef)


if __name__ == "__main__":
    Connection.nonce, AsyncPinfold.start, AsyncRun.cancel = nonce, start, cancel
    main()
