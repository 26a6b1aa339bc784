create table if not exists parcels (
    id    bigint generated always as identity primary key,
    town  text not null default (array['Bergen', 'Cork', 'Ghent', 'Porto', 'Turin'])[1 + floor(random() * 5)],
    stage text not null default 'collected'
);

insert into parcels select from generate_series(1, 10) where not exists (select from parcels);
