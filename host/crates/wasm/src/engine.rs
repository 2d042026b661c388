//! Wasmtime, narrowed to what plugins use.

use std::time::Duration;

use anyhow::Result;
use model::{Allocator, Settings};
use runtime::Resources;
use wasmtime::{Config, Enabled, Engine, PoolingAllocationConfig};

/// How long a guest runs before it yields to other tasks.
const TICK: Duration = Duration::from_millis(5);
const WASM_STACK: usize = 2 << 20;
/// The stack that is added for the host's imports, which run on the guest's stack.
const HOST_STACK: usize = 2 << 20;
/// The most core instances in one component. Python with native extensions has some dozens.
pub const MAX_CORE_INSTANCES: u32 = 200;
pub const MAX_MEMORIES: u32 = 4;
pub const MAX_TABLES: u32 = 16;
pub const MAX_TABLE_ELEMENTS: usize = 100_000;
/// The most of a freed memory that is zeroed in place. Up to this size, that costs less than returning it to the kernel.
const MAX_KEPT: usize = 1 << 20;

/// All the settings but the allocator. A compiler's engine must have the same as the engine that runs its code.
pub fn config(is_pooled: bool) -> Config {
    let mut config = Config::new();
    config.epoch_interruption(true).max_wasm_stack(WASM_STACK).async_stack_size(WASM_STACK + HOST_STACK);
    // With concurrency support on, Wasmtime would panic when a tool's call makes a call to an adapter.
    config.concurrency_support(false);
    if !is_pooled {
        // For a process with little address space, each memory reserves only what it uses, and moves as it grows.
        config.memory_reservation(0).memory_reservation_for_growth(16 << 20).memory_guard_size(64 << 10);
    }
    config
}

/// Also says whether the engine has a pool.
pub fn start(settings: &Settings) -> Result<(Engine, bool)> {
    let pooled = || Engine::new(config(true).allocation_strategy(pool(settings))).map(|engine| (engine, true));
    let on_demand = || Engine::new(&config(false)).map(|engine| (engine, false));
    let (engine, is_pooled) = match settings.sandbox.allocator {
        Allocator::Pooling => pooled()?,
        Allocator::OnDemand => on_demand()?,
        Allocator::Auto => pooled().or_else(|cause| {
            tracing::info!("Sandboxes are allocated on demand, which is slower, since the pool does not fit: {cause}");
            on_demand()
        })?,
    };
    // The epoch ticks on a thread of its own, since spinning guests would starve a task.
    let weak = engine.weak();
    std::thread::Builder::new().name("epochs".to_owned()).spawn(move || {
        while weak.upgrade().inspect(Engine::increment_epoch).is_some() {
            std::thread::sleep(TICK);
        }
    })?;
    Ok((engine, is_pooled))
}

/// Sizes the pooling allocator. Each total is the most that one sandbox may use times the most sandboxes, so that an
/// admitted call always finds room.
fn pool(settings: &Settings) -> PoolingAllocationConfig {
    // A call holds a tool and an adapter. The rest are for describing plugins.
    let sandboxes = u32::try_from(settings.sandbox.concurrency.get()).unwrap_or(u32::MAX).min(1 << 20) * 2 + 8;
    let mut pool = PoolingAllocationConfig::new();
    pool.total_component_instances(sandboxes).total_stacks(sandboxes).total_gc_heaps(sandboxes);
    pool.max_core_instances_per_component(MAX_CORE_INSTANCES).total_core_instances(MAX_CORE_INSTANCES * sandboxes);
    pool.max_memories_per_component(MAX_MEMORIES).total_memories((MAX_MEMORIES + 1) * sandboxes);
    pool.max_tables_per_component(MAX_TABLES).total_tables(MAX_TABLES * sandboxes);
    pool.max_memories_per_module(MAX_MEMORIES).max_tables_per_module(4).table_elements(MAX_TABLE_ELEMENTS);
    pool.max_component_instance_size(10 << 20).max_core_instance_size(10 << 20);
    let kept = kept_of_each_memory(Resources::budget(settings), sandboxes as usize);
    pool.linear_memory_keep_resident(kept).table_keep_resident(64 << 10).pagemap_scan(Enabled::Auto);
    pool
}

/// How many bytes of a freed memory stay with the host. Under load every place in the pool comes to keep that much, and
/// no call is charged for it, so together they keep within an eighth of the budget.
fn kept_of_each_memory(budget: usize, sandboxes: usize) -> usize {
    let share = (budget / 8 / sandboxes).min(MAX_KEPT);
    // Wasmtime would round it up to whole pages, which are at most 64 KiB.
    share - share % (64 << 10)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn freed_memories_keep_within_an_eighth_of_the_budget() {
        for (mebibytes, sandboxes, kibibytes) in
            [(32, 264, 0), (192, 264, 64), (1024, 264, 448), (192, 16, 1024), (12_000, 264, 1024), (12_000, 8200, 128)]
        {
            assert_eq!(kept_of_each_memory(mebibytes << 20, sandboxes), kibibytes << 10, "{mebibytes} {sandboxes}");
        }
    }
}
