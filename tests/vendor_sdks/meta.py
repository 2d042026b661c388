"""Meta, against `facebook-business`. It states each edge's parameters, and each object's fields, types and enums."""

import json
import re
from collections.abc import Iterator
from importlib import import_module
from typing import Any
from urllib.parse import parse_qsl

from facebook_business.adobjects.adaccount import AdAccount
from facebook_business.adobjects.adactivity import AdActivity
from facebook_business.adobjects.adcampaignlearningstageinfo import AdCampaignLearningStageInfo
from facebook_business.adobjects.adreportrun import AdReportRun
from facebook_business.adobjects.adrulefilters import AdRuleFilters
from facebook_business.adobjects.adsactionstats import AdsActionStats
from facebook_business.adobjects.adset import AdSet
from facebook_business.adobjects.adsinsights import AdsInsights
from facebook_business.adobjects.campaign import Campaign
from facebook_business.adobjects.minimumbudget import MinimumBudget
from facebook_business.apiconfig import ads_api_config
from facebook_business.exceptions import FacebookRequestError
from facebook_business.typechecker import TypeChecker

from .cases import Exchange, Source, unknown

OBJECTS = [AdAccount, AdActivity, AdCampaignLearningStageInfo, AdReportRun, AdSet, AdsActionStats, AdsInsights]
OBJECTS += [Campaign, MinimumBudget]
# What the SDK's own client sends and reads around any object.
COMMON_PARAMETERS = ["fields", "limit", "after", "appsecret_proof"]
ENVELOPE = ["data", "paging", "cursors", "after", "next", "error", "report_run_id"]
# The SDK leaves these untyped, so they rest on Meta's documentation and on users' captures.
UNSTATED = ["LEARNING", "indicator", "values", "attribution_windows"]


def problems(exchanges: list[Exchange], source: Source) -> Iterator[str]:
    for exchange in exchanges:
        yield from exchange_problems(exchange)
    enums = [Campaign.EffectiveStatus, Campaign.Objective, AdSet.EffectiveStatus, AdSet.BillingEvent]
    values = [value for enum in [*enums, AdActivity.Category] for value in constants(enum)]
    yield from unknown("enum value", source.enum_values(), values + UNSTATED)
    yield from unknown("event", re.findall(r'"(update_\w+)"', source.text), constants(AdActivity.EventType))
    fields = [field for kind in OBJECTS for field in kind._field_types]
    yield from unknown("field that is read", source.fields_read(), fields + ENVELOPE + UNSTATED)


def exchange_problems(exchange: Exchange) -> Iterator[str]:
    _, version, node_id, *edge = exchange.path.split("/")
    yield from unknown("version", [version], [ads_api_config["API_VERSION"]])
    node = AdAccount(node_id) if node_id.startswith("act_") else AdReportRun(node_id)
    request = sdk_request(node, exchange.method, "".join(edge))
    if request is None:
        yield f"unknown request: {exchange.method} {exchange.path}"
        return

    parameters = exchange.query | dict(parse_qsl(exchange.body))
    checker, is_job = request._param_checker, exchange.method == "POST"
    row_class = AdsInsights if is_job else request._target_class
    yield from unknown("field", filter(None, parameters.get("fields", "").split(",")), row_class._field_types)
    for name in parameters.keys() - COMMON_PARAMETERS:
        value = json.loads(parameters[name]) if parameters[name][0] in "[{" else parameters[name]
        if not (checker.is_valid_key(name) and checker.is_valid_pair(name, value)):
            yield f"bad parameter: {name}={value}"
    for condition in json.loads(parameters.get("filtering", "[]")):
        yield from filter_problems(condition)

    reply = exchange.reply_json()
    if exchange.status != 200:
        error = FacebookRequestError("", {}, exchange.status, {}, exchange.reply)
        if not isinstance(error.api_error_code(), int) or not error.api_error_message():
            yield f"an error that the SDK cannot read: {reply}"
    elif is_job:
        if not request._response_parser.parse_single(reply).get("id"):
            yield f"a job without an id: {reply}"
    else:
        for row in reply["data"] if edge else [reply]:
            yield from object_problems(row, row_class)


def sdk_request(node: Any, method: str, edge: str) -> Any:
    """The request that the SDK would make for the same path, unsent, or None if it has none."""
    if not edge:
        return node.api_get(pending=True)
    name = "get_ad_sets" if edge == "adsets" else f"get_{edge}{'_async' if method == 'POST' else ''}"
    request = getattr(node, name)(pending=True) if hasattr(node, name) else None
    return request if request and (request._method, request._endpoint) == (method, edge) else None


def filter_problems(condition: dict[str, Any]) -> Iterator[str]:
    level, field = condition["field"].split(".")
    kind = {"campaign": Campaign, "adset": AdSet}[level]
    yield from unknown("filter", [field], kind._field_types)
    yield from unknown("operator", [condition["operator"]], constants(AdRuleFilters.Operator))
    if field == "effective_status":
        yield from unknown(f"status of a {level}", condition["value"], constants(kind.EffectiveStatus))


def object_problems(row: dict[str, Any], kind: Any) -> Iterator[str]:
    yield from unknown(f"field of {kind.__name__}", row, kind._field_types)
    checker = TypeChecker(kind._field_types, kind._get_field_enum_info())
    for field, value in row.items():
        stated = kind._field_types.get(field, "")
        # The checker lets a number pass for a string, and any object for one of the SDK's classes.
        if not checker.is_valid_pair(field, value) or (stated == "string" and not isinstance(value, str)):
            yield f"{kind.__name__}.{field} is {value!r}, not {stated}"
        elif inner := re.fullmatch(r"(?:list<)?(Ad\w+)>?", stated):
            inner_kind = getattr(import_module(f"facebook_business.adobjects.{inner[1].lower()}"), inner[1])
            for item in value if isinstance(value, list) else [value]:
                yield from object_problems(item, inner_kind)


def constants(enum: type) -> list[str]:
    return [value for name, value in vars(enum).items() if not name.startswith("__")]
