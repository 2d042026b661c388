import json
import unittest
from datetime import date

from app import campaign_days
from mortise.http import Response
from mortise.testing import Host

ROW = {"day": "2026-03-09", "id": "7", "name": "Brand", "spend": 1.5, "impressions": 90, "clicks": 4, "conversions": 1}
PLATFORM = {
    "https://api.example.com/account?account=42": {"currency": "EUR", "zone": "Europe/Berlin"},
    "https://api.example.com/report?account=42&start=2026-03-03&end=2026-03-09": {"rows": [ROW]},
}


def platform(request):
    return Response(200, json.dumps(PLATFORM[request.url]).encode())


class CampaignDaysTest(unittest.TestCase):
    def test_gives_spend_in_micros(self):
        with Host(http=platform, settings={"account": "42"}, today=date(2026, 3, 10)):
            page = campaign_days({"days": 7}, None)
        self.assertEqual(page.rows[0]["metrics"]["costMicros"], 1_500_000)
        self.assertEqual(page.meta["currency"], "EUR")
