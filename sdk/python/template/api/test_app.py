import unittest

from app import Ticket, search_tickets
from mortise import Error
from mortise.http import Response
from mortise.testing import Host

API = {"https://api.example.com/tickets?q=login": Response(200, b'{"items": [{"id": 7, "title": "No login"}]}')}


class SearchTest(unittest.TestCase):
    def test_gives_the_tickets_or_asks_for_a_new_token(self):
        with Host(http=lambda request: API[request.url]):
            self.assertEqual(search_tickets("login").tickets, [Ticket(7, "No login")])
        with Host(http=lambda request: Response(401)), self.assertRaises(Error) as raised:
            search_tickets("login")
        self.assertEqual(raised.exception.code, "reconnect")
