plugins { alias(libs.plugins.android.library) }

android {
    namespace = "dev.edgeattn.executorch"
    compileSdk = 36
    defaultConfig {
        minSdk = 28
        manifestPlaceholders["executorchVersion"] = libs.versions.executorch.get()
    }
}

dependencies {
    api(project(":edgeattn"))
    implementation(libs.executorch)
}
