//! Counts the tool calls in a span: from the stored summaries, and from the log for the rows that have none yet.

use std::collections::{BTreeMap, HashMap, HashSet};

use anyhow::{Context, Result};
use futures::TryStreamExt;

use super::summarising::Segment;
use super::summary::{Entry, Summary};
use super::tally::{Counter, Tally};
use super::{AuditFilter, AuditLog};

/// The most rows that are read from the log for one answer, which takes a few seconds. Only an upgrade or a long time with
/// no server leaves more than this without a summary.
const MAX_UNSUMMARISED: i64 = 1_000_000;

/// Times are seconds since the Unix epoch.
#[derive(Debug, Clone)]
pub struct UsageQuery {
    /// Only its tenant, tool and user apply.
    pub filter: AuditFilter,
    pub since: i64,
    /// The length of a step. Steps start at multiples of it, so `since` may cut the first one short.
    pub step: i64,
    /// How many steps there are. Later calls are left out.
    pub steps: usize,
    /// The most tools, tenants and users that are listed.
    pub listed: usize,
}

pub enum UsageAnswer {
    Counted(Box<Usage>),
    /// A server has yet to summarise about this many rows.
    Pending(i64),
}

#[derive(Debug, Clone)]
pub struct Usage {
    pub total: Tally,
    pub steps: Vec<Tally>,
    pub tenants: Ranking,
    pub tools: Ranking,
    /// Calls that name no user have an empty id here.
    pub users: Ranking,
}

#[derive(Debug, Clone)]
pub struct Ranking {
    /// Most calls first.
    pub busiest: Vec<Ranked>,
    /// How many made or had calls, listed or not.
    pub in_all: usize,
}

#[derive(Debug, Clone)]
pub struct Ranked {
    pub id: String,
    /// A user's name at their latest hour of calls. For a tool or a tenant it is the id.
    pub name: String,
    pub tally: Tally,
}

/// The sums so far.
struct Counting<'a> {
    query: &'a UsageQuery,
    steps: Vec<Counter>,
    /// Tenants, tools and users.
    rankings: [Counters; 3],
}

/// A counter for each id.
#[derive(Default)]
struct Counters {
    slots: HashMap<String, usize>,
    all: Vec<NamedCounter>,
}

#[derive(Default)]
struct NamedCounter {
    name: String,
    /// The start of the hour that the name is from.
    named_at: i64,
    counter: Counter,
}

impl AuditLog {
    pub async fn usage(&self, query: &UsageQuery) -> Result<UsageAnswer> {
        self.ensure_reachable()?;
        let chains = BTreeMap::from_iter(self.chains().await?.into_iter().map(|chain| (chain.writer, chain)));
        let (mut counting, mut counted) = (Counting::new(query), HashSet::new());
        let select = "SELECT writer, first_seq, last_seq, CASE WHEN last_second >= $1 THEN calls END \
                      FROM audit_summaries";
        let select = sqlx::query_as::<_, (i64, i64, i64, Option<Vec<u8>>)>(select).bind(query.since);
        let mut stored = select.fetch(&self.database.pool);
        while let Some((writer, first_seq, last_seq, calls)) = stored.try_next().await? {
            let segment = Segment { writer, first_seq, last_seq };
            let is_current = chains.get(&writer).is_some_and(|chain| segment.is_of(chain));
            if is_current && calls.is_none_or(|calls| counting.add(&calls).is_some()) {
                counted.insert(segment);
            }
            // This thread serves calls too.
            tokio::task::yield_now().await;
        }
        drop(stored);
        let mut missing = Vec::new();
        for chain in chains.values() {
            missing.extend(self.segments_not_among(chain, &mut counted).await?);
        }
        let rows = missing.iter().map(Segment::rows).sum();
        if rows > MAX_UNSUMMARISED {
            return Ok(UsageAnswer::Pending(rows));
        }
        for segment in &missing {
            counting.add(&self.summarise(segment).await?.0).context("a new summary cannot be read")?;
        }
        Ok(UsageAnswer::Counted(Box::new(counting.finish())))
    }
}

impl<'a> Counting<'a> {
    fn new(query: &'a UsageQuery) -> Self {
        Self { query, steps: vec![Counter::default(); query.steps], rankings: Default::default() }
    }

    /// Adds a summary's calls. Gives none, and adds nothing, if it is damaged.
    fn add(&mut self, summary: &[u8]) -> Option<()> {
        let Summary { names, groups } = Summary::read(summary)?;
        let UsageQuery { filter, since, step, .. } = self.query;
        let (since, step, origin) = (*since, *step, since - since % step);
        let end = origin + step * self.steps.len() as i64;
        // Many groups share a name, so each name is judged and looked up once.
        let mut verdicts = vec![[None; 4]; names.len()];
        let mut slots = vec![[None; 3]; names.len()];
        let is_filtered = [&filter.tenant, &filter.tool, &filter.user].iter().any(|text| !text.is_empty());
        for group in &groups {
            let mut takes = |label: usize, judge: fn(&AuditFilter, &str) -> bool| {
                let index = group.labels[label];
                *verdicts[index][label].get_or_insert_with(|| judge(filter, names[index]))
            };
            let is_wanted = !is_filtered
                || takes(0, |filter, tenant| filter.tenant.is_empty() || filter.tenant == tenant)
                    && takes(1, AuditFilter::takes_tool)
                    && (takes(2, AuditFilter::takes_user_id) || takes(3, AuditFilter::takes_user_name));
            if !is_wanted {
                continue;
            }
            let [tenants, tools, users] = &mut self.rankings;
            let [tenant, tool, user, user_name] = group.labels;
            let tenant = &mut tenants.find(names[tenant], &mut slots[tenant][0]).counter;
            let tool = &mut tools.find(names[tool], &mut slots[tool][1]).counter;
            let user = users.find(names[user], &mut slots[user][2]);
            if group.start > user.named_at {
                (user.name, user.named_at) = (names[user_name].to_owned(), group.start);
            }
            for bytes in group.entries {
                let entry = Entry::read(*bytes);
                let second = group.start + entry.second_of_hour as i64;
                if since <= second && second < end {
                    self.steps[((second - origin) / step) as usize].add(&entry);
                    tenant.add(&entry);
                    tool.add(&entry);
                    user.counter.add(&entry);
                }
            }
        }
        Some(())
    }

    fn finish(self) -> Usage {
        let [tenants, tools, users] = self.rankings.map(|counters| counters.rank(self.query.listed));
        let steps = self.steps.iter().map(|step| Tally::of([step])).collect();
        Usage { total: Tally::of(&self.steps), steps, tenants, tools, users }
    }
}

impl Counters {
    /// The counter of an id. `slot` remembers where it is.
    fn find(&mut self, id: &str, slot: &mut Option<usize>) -> &mut NamedCounter {
        let slot = *slot.get_or_insert_with(|| {
            self.slots.get(id).copied().unwrap_or_else(|| {
                self.slots.insert(id.to_owned(), self.all.len());
                self.all.push(NamedCounter { name: id.to_owned(), ..NamedCounter::default() });
                self.all.len() - 1
            })
        });
        &mut self.all[slot]
    }

    fn rank(self, listed: usize) -> Ranking {
        let with_calls = self.slots.into_iter().map(|(id, slot)| (-self.all[slot].counter.calls(), id, slot));
        let mut order = Vec::from_iter(with_calls.filter(|(calls, ..)| *calls != 0));
        order.sort_unstable();
        let ranked = |(_, id, slot): (i64, String, usize)| {
            let NamedCounter { name, counter, .. } = &self.all[slot];
            Ranked { id, name: name.clone(), tally: Tally::of([counter]) }
        };
        Ranking { in_all: order.len(), busiest: order.into_iter().take(listed).map(ranked).collect() }
    }
}
