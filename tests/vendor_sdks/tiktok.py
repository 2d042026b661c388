"""TikTok, against `tiktok-business-api-sdk-official`. It states paths, parameters, filters, error codes and the fields
of campaigns and ad groups. It has no enums, metrics or dimensions."""

import inspect
import json
import re
from collections.abc import Iterator
from functools import cache
from typing import Any

from business_api_client import api, models
from business_api_client.models.filtering_report_integrated_get import FilteringReportIntegratedGet
from business_api_client.tiktok_business.tiktok_code import NumericErrorCodes

from .cases import Exchange, Source, unknown

CODES = [code for name, code in vars(NumericErrorCodes).items() if name.startswith("ERROR_CODE")]
CAMPAIGN = models.FilteringCampaignGet.swagger_types | models.CampaignCreateBody.swagger_types
AD_GROUP = models.FilteringAdgroupGet.swagger_types | models.AdgroupCreateBody.swagger_types
OBJECTS = {"/open_api/v1.3/campaign/get/": CAMPAIGN, "/open_api/v1.3/adgroup/get/": AD_GROUP}
TYPES = {"str": str, "float": (int, float), "int": int, "bool": bool, "object": dict}

# The SDK states none of these, so they rest on TikTok's documentation. A name that is not listed fails the check.
UNSTATED_CODES = [40133, 53999]
UNSTATED_FIELDS = """
    adgroup_id campaign_id modify_time list page_info page total_page total_number name currency timezone status
    store_list is_gmv_max_available dimensions metrics stat_time_day search_terms spend impressions clicks conversion
    total_complete_payment_rate cost orders gross_revenue
"""
UNSTATED_VALUES = """
    AUCTION BASIC AUCTION_CAMPAIGN AUCTION_ADGROUP STATUS_ALL STATUS_ENABLE CAMPAIGN_STATUS_ALL ENABLE PRODUCT LIVE
    REACH RF_REACH TRAFFIC VIDEO_VIEWS ENGAGEMENT BUDGET_MODE_DAY BUDGET_MODE_DYNAMIC_DAILY_BUDGET SCHEDULE_START_END
    ADGROUP_STATUS_TIME_DONE ADGROUP_STATUS_NOT_START ADGROUP_STATUS_AUDIT_DENY ADGROUP_STATUS_REVIEW_PARTIALLY_APPROVED
    _DELETE _AUDIT_DENY _ACCOUNT_PUNISH _BUDGET_EXCEED
"""


def problems(exchanges: list[Exchange], source: Source) -> Iterator[str]:
    for exchange in exchanges:
        yield from request_problems(exchange)
        yield from reply_problems(exchange)
    codes = map(int, re.findall(r"\b[2-6]\d{4}\b", source.text))
    yield from unknown("error code", codes, CODES + UNSTATED_CODES)
    yield from unknown("enum value", source.enum_values(), UNSTATED_VALUES.split())
    fields = [*CAMPAIGN, *AD_GROUP, *models.InlineResponse200.swagger_types, *UNSTATED_FIELDS.split()]
    yield from unknown("field that is read", source.fields_read(), fields)


def request_problems(exchange: Exchange) -> Iterator[str]:
    code = operations().get((exchange.path, exchange.method))
    if code is None:
        yield f"unknown request: {exchange.method} {exchange.path}"
        return
    stated = {name: kind for kind, name in re.findall(r":param (\S+) (\w+):", code)}
    yield from unknown("parameter", exchange.query, re.findall(r"query_params.append\(\('(\w+)'", code))
    for name in set(re.findall(r"required parameter '(\w+)'", code)) - {"access_token", *exchange.query}:
        yield f"missing parameter: {name}"
    for name, text in exchange.query.items():
        if stated.get(name, "").startswith("list") and not text.startswith("["):
            yield f"{name} is {text}, not a list"
    if "filtering" in exchange.query and "filtering" in stated:
        filtering = json.loads(exchange.query["filtering"])
        kind = getattr(models, stated["filtering"], FilteringReportIntegratedGet)
        for condition in filtering if isinstance(filtering, list) else [filtering]:
            yield from unknown("filter", condition, kind.swagger_types)


def reply_problems(exchange: Exchange) -> Iterator[str]:
    reply = exchange.reply_json()
    yield from object_problems(reply, models.InlineResponse200.swagger_types)
    yield from unknown("error code", [reply["code"]], CODES)
    if exchange.path in OBJECTS:
        for row in reply["data"].get("list", []):
            yield from object_problems(row, OBJECTS[exchange.path])


def object_problems(row: dict[str, Any], stated: dict[str, str]) -> Iterator[str]:
    yield from unknown("field", row, [*stated, *UNSTATED_FIELDS.split()])
    for field in row.keys() & stated.keys():
        kind: Any = TYPES[stated[field]]
        if not isinstance(row[field], kind):
            yield f"{field} is {row[field]!r}, not {stated[field]}"


@cache
def operations() -> dict[tuple[str, str], str]:
    """The generated source of each of the SDK's operations, by its path and method."""
    modules = [inspect.getsource(module) for _, module in inspect.getmembers(api, inspect.ismodule)]
    methods = [method for module in modules for method in module.split("    def ")]
    calls = ((re.search(r"'(/open_api/\S+)', '(\w+)'", method), method) for method in methods)
    return {(call[1], call[2]): method for call, method in calls if call}
