from datetime import timedelta
from typing import Any

from mortise import Error, Page, Plugin, context, http

API = "https://api.example.com"

plugin = Plugin(
    "my-plugin",
    version="0.1.0",
    permissions={"http": [API]},
    connection={
        "fields": [
            {"name": "account", "description": "The ad account's id"},
            {"name": "token", "description": "An API token", "secret": True},
        ],
        "auth": [{"type": "header", "name": "authorization", "prefix": "Bearer ", "field": "token", "origins": [API]}],
        "test": {"dataset": "ads/campaign-days@1", "query": {"days": 1}},
    },
)


@plugin.dataset("ads/campaign-days@1")
def campaign_days(query: dict[str, int], cursor: str | None) -> Page:
    account = get("/account")
    today = context.today(account["zone"])
    start, end = today.date - timedelta(query["days"]), today.date - timedelta(1)
    report = get("/report", start=start, end=end, page=cursor)
    rows = [
        {
            "date": row["day"],
            "campaignId": row["id"],
            "campaignName": row["name"],
            "metrics": {
                "costMicros": round(row["spend"] * 1_000_000),
                "impressions": row["impressions"],
                "clicks": row["clicks"],
                "conversions": row["conversions"],
            },
        }
        for row in report["rows"]
    ]
    meta = {"currency": account["currency"], "timeZone": account["zone"], "end": end, "validUntil": today.ends_at}
    return Page(rows, next=report.get("next"), meta=meta)


def get(path: str, **query: object) -> Any:
    response = http.get(API + path, query={"account": context.settings()["account"], **query})
    match response.status:
        case 200:
            return response.json()
        case 401:
            raise Error("reconnect", "The platform refused the token.")
        case 429:
            raise Error("rate_limited", "The platform wants a pause.", retryAfterSeconds=60)
        case status:
            raise Error("upstream", f"The platform answered HTTP {status}.")
