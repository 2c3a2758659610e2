"""Takes tasan's events, and mails a user who has no working phone. Needs `pip install standardwebhooks`."""

import os
import smtplib
from email.message import EmailMessage
from http.server import BaseHTTPRequestHandler, HTTPServer

from standardwebhooks import Webhook, WebhookVerificationError

webhook = Webhook(os.environ["WEBHOOK_SECRET"])
# An event can come more than once. A real backend keeps these ids in its database.
handled: set[str] = set()


def mail(user: str) -> None:
    message = EmailMessage()
    # Here a user's id is their address. Otherwise, look the address up.
    message["From"], message["To"] = "reminders@example.com", user
    message["Subject"] = "Your reminders have stopped"
    message.set_content("We can no longer reach your phone. Open the app to get your reminders again.")
    with smtplib.SMTP(os.environ["SMTP_SERVER"], timeout=10) as server:
        server.send_message(message)


class Handler(BaseHTTPRequestHandler):
    def do_POST(self) -> None:
        body = self.rfile.read(min(abs(int(self.headers.get("Content-Length", 0))), 1 << 20))
        try:
            event = webhook.verify(body, dict(self.headers))
        except WebhookVerificationError:
            return self.send_error(401)
        # If the mail fails, there is no answer, and tasan tries again.
        if event["type"] == "user.unreachable" and self.headers["webhook-id"] not in handled:
            mail(event["data"]["user"])
            handled.add(self.headers["webhook-id"])
        self.send_response(204)
        self.end_headers()


HTTPServer(("127.0.0.1", int(os.environ.get("PORT", "3000"))), Handler).serve_forever()
