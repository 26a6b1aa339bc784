-- One second of business: delivered parcels are struck off, some others move on a stage, and one is collected.
delete from parcels where stage = 'delivered';
update parcels
set stage = case stage when 'collected' then 'at the depot' when 'at the depot' then 'on the van' else 'delivered' end
where random() < 0.3;
insert into parcels default values;
