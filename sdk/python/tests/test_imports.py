import unittest
from dataclasses import dataclass
from decimal import Decimal
from unittest.mock import patch

from mortise import ask, context, http, kv, sql, storage
from mortise.testing import Host


@dataclass
class Order:
    count: int
    note: str | None = None


class AskTest(unittest.TestCase):
    def test_a_form_goes_out_until_it_has_an_answer_that_fits(self):
        for answers in [{}, {"order": {"action": "accept", "content": {"count": "many"}}}]:
            with Host(answers=answers), self.assertRaises(ask.NeedsInput) as needed:
                ask.remember({"round": 1})
                ask.form("order", "How many?", Order)
            fields = needed.exception.questions["order"]["params"]["requestedSchema"]["properties"]
            self.assertEqual(fields, {"count": {"type": "integer"}, "note": {"type": "string"}})
            self.assertEqual(needed.exception.state, '{"round":1}')

    def test_each_kind_of_answer(self):
        answers = {
            "order": {"action": "accept", "content": {"count": 2}},
            "no": {"action": "decline"},
            "model": {"content": [{"type": "text", "text": "a"}, {"type": "text", "text": "b"}]},
            "roots": {"roots": [{"uri": "file:///a"}]},
            "approval": {"behavior": "deny", "message": "No."},
        }
        with Host(answers=answers):
            self.assertEqual((ask.form("order", "", Order), ask.form("no", "", Order)), (Order(2), None))
            self.assertEqual((ask.visit("order", "", ""), ask.visit("no", "", "")), (True, False))
            self.assertEqual((ask.model("model", "", 1), ask.roots("roots")), ("ab", ["file:///a"]))
            self.assertEqual(ask.approval("approval", "tool", {}), answers["approval"])


class HttpTest(unittest.TestCase):
    def test_a_query_and_json_are_encoded(self):
        sent = []
        with Host(http=lambda request: sent.append(request) or http.Response(200, b"[1]")):
            reply = http.post("https://a.example/?x=1", query={"q": "a&b", "none": None}, json={"é": 1})
        self.assertEqual((sent[0].method, reply.json()), ("POST", [1]))
        self.assertEqual((sent[0].url, sent[0].body.decode()), ("https://a.example/?x=1&q=a%26b", '{"é":1}'))
        self.assertEqual(sent[0].headers, {"content-type": "application/json"})

    def test_a_repeated_header_keeps_every_value(self):
        with Host() as host, patch.object(host, "send", return_value=(200, [("link", "<a>"), ("link", "<b>")], b"")):
            self.assertEqual(http.get("https://a.example").headers, {"link": "<a>, <b>"})


class KvTest(unittest.TestCase):
    def test_text_is_stored_as_utf8(self):
        with Host():
            kv.set("a/1", "é")
            kv.set("a/2", b"")
            kv.delete("a/2")
            self.assertEqual((kv.get("a/1"), kv.keys("a/")), ("é".encode(), ["a/1"]))


class StorageTest(unittest.TestCase):
    def test_a_value_may_have_several_parts_and_the_budget_is_a_number(self):
        value = bytes(range(251)) * 2400
        with Host(result_budget=32_000):
            storage.set("index", value)
            self.assertEqual((storage.get("index"), storage.get("other")), (value, None))
            self.assertEqual(context.result_budget(), 32_000)


class UserTest(unittest.TestCase):
    def test_a_caller_may_name_a_user(self):
        with Host(user={"id": "ada"}):
            self.assertEqual(context.user(), {"id": "ada"})
        with Host():
            self.assertIsNone(context.user())


class SqlTest(unittest.TestCase):
    def test_bytes_and_decimals_are_bound_unchanged(self):
        with Host(sql=lambda statement, parameters: sql.Rows(["a", "b", "c"], [parameters])):
            found = sql.run("select $1, $2, $3", [b"\0\xff", Decimal("0.10"), [2**63, None]])
        self.assertEqual(found.records(), [{"a": {"base64": "AP8="}, "b": {"decimal": "0.10"}, "c": [2**63, None]}])
